"""Time the report's step, and weigh the page: python scripts/benchmark_report.py [ROWS]

The study has two runs of labels that differ on a third of the rows, up to 5,000 gold rows, a
tuning, a validation, a comparison and an estimate by group.
"""

import csv
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rubricate.steps.acts.init import scaffold

LABELS = list("abcdefgh")
CONFIG = """
input: {path: rows.csv, id_column: id, fields_sent: [text]}
codebook: codebook.yaml
runs: {one: {columns: {topic: one}}, two: {columns: {topic: two}}}
gold: {columns: {topic: human}, sampling: random}
tuning: {protocols: [one, two]}
validation: [one]
comparisons: {both: [one, two]}
estimates: {topics: {run: one, share: topic, by: party}}
"""


def write_study(folder: Path, count: int) -> None:
    scaffold(folder)
    config, rng = folder / "config", random.Random(0)
    config.mkdir()
    (config / "config.yaml").write_text(CONFIG)
    (config / "codebook.yaml").write_text(f"variables: {{topic: {{categories: {LABELS}}}}}")
    with (config / "rows.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "party", "human", "one", "two"])
        for n in range(count):
            truth = rng.choice(LABELS)
            runs = [truth if rng.random() < 0.8 else rng.choice(LABELS) for _ in range(2)]
            text = f"Bill {n} " + "to amend an act, and for other purposes " * 4
            writer.writerow([n, text, rng.choice("DR"), truth * (n < 5000), *runs])


def timed(folder: Path, *arguments: str) -> str:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [Path(sys.executable).with_name("snakemake"), "--cores", "2", *arguments]
    wall, before = time.perf_counter(), cpu()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return f"{time.perf_counter() - wall:.1f} s, {cpu() - before:.1f} s of CPU"


with tempfile.TemporaryDirectory() as name:
    study = Path(name)
    write_study(study, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
    print("everything:", timed(study))
    print("nothing to do:", timed(study))
    print("the report alone:", timed(study, "--forcerun", "report"))
    print(f"report.html: {(study / 'results/report.html').stat().st_size / 1e6:.2f} MB")
    print("the package:", timed(study, "replication"))
    with (study / "config/config.yaml").open("a") as settings:
        settings.write("sharing: {texts: false}\n")
    print("report and package without texts:", timed(study, "replication"))
