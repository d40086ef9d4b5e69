"""Time `snakemake` re-scoring 20 protocols on 1,000 gold rows whose answers are in the store."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from rubricate.steps.acts.init import copy_example

PROTOCOLS, ROWS = 20, 1000
CODER = """
from zlib import crc32

def answer(request):
    labels = request.schema["properties"]["topic"]["enum"]
    lot = crc32(f"{request.options}{request.user}".encode())
    return {"response_text": '{"topic": "%s"}' % labels[lot % 8], "total_tokens": 300}
"""


def make_study(folder: Path) -> None:
    copy_example(folder)
    bills = folder / "config/data/us-bills.csv"
    bills.write_text("".join(bills.read_text().splitlines(True)[: ROWS + 1]))
    config = {
        "input": {"path": "data/us-bills.csv", "id_column": "id", "fields_sent": "title"},
        "codebook": "codebook.yaml",
        "providers": {"python": {"function": "coder.py:answer"}},
        "protocols": {f"p{n}": {"options": {"n": n}} for n in range(PROTOCOLS)},
        "gold": {"columns": {"topic": "topic"}, "split": {"dev": 1}},
        "tuning": {"split": "dev"},
    }
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))
    (folder / "config/coder.py").write_text(CODER)


def measure(case: str, folder: Path) -> None:
    command = [Path(sys.executable).with_name("snakemake"), "--cores", "2"]
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    cpu = sum(os.times()[2:4]) - before
    print(f"{case:28} {time.perf_counter() - start:5.1f} s, {cpu:5.1f} s of CPU")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        study = Path(scratch)
        make_study(study)
        measure("first time, asking", study)
        shutil.rmtree(study / "results/tuning")
        measure("results/tuning deleted", study)
        shutil.rmtree(study / "results")
        measure("all of results/ deleted", study)
        table = study / "config/data/us-bills.csv"
        table.write_text(table.read_text().replace(",taxation,", ",health,", 1))
        measure("a gold label corrected", study)
        measure("nothing changed", study)
