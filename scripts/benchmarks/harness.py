"""Studies of made-up rows, a server for them, and a stopwatch."""

import csv
import os
import random
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import psutil
import yaml

from rubricate import BUNDLE
from rubricate.steps.acts.init import scaffold

HERE = Path(__file__).parent
SNAKEMAKE = [Path(sys.executable).with_name("snakemake"), "--cores", "2"]
RUBRICATE = [Path(sys.executable).with_name("rubricate")]
FREE = {"sync_input_price_per_million": 0, "sync_output_price_per_million": 0}


@dataclass
class Timing:
    wall: float
    cpu: float
    largest_mb: float
    together_mb: float


def timed(label: str, command: list[Any], folder: Path, status: int = 0) -> Timing:
    """CPU time and memory are those of the command and its children, without the server."""
    together, done = [0], threading.Event()

    def watch(root: psutil.Process) -> None:
        while not done.wait(0.25):
            with suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                together.append(sum(member.memory_info().rss for member in family))

    with TemporaryFile() as output:
        started = time.perf_counter()
        environment = os.environ | {"OPENAI_API_KEY": "none"}
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
        threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True).start()
        _, ended, used = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        done.set()
        if os.waitstatus_to_exitcode(ended) != status:
            output.seek(0)
            sys.exit(f"{label} failed:\n{output.read().decode()[-3000:]}")
    largest = used.ru_maxrss / 1024
    timing = Timing(
        wall, used.ru_utime + used.ru_stime, largest, max(largest, max(together) / 2**20)
    )
    print(
        f"  {label:48}{timing.wall:7.2f} s wall {timing.cpu:7.2f} s CPU "
        f"{timing.largest_mb:6.0f} MB largest process {timing.together_mb:6.0f} MB in all",
        flush=True,
    )
    return timing


@contextmanager
def bench(latency: float = 0) -> Iterator[tuple[Path, str, str]]:
    """A scratch folder, and the addresses of a live and a batch provider."""
    with TemporaryDirectory() as scratch:
        command = [sys.executable, HERE / "server.py", str(latency), scratch]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield Path(scratch), *server.stdout.readline().split()
            finally:
                server.kill()


def made_up_rows(count: int, words: int = 26) -> Iterator[dict[str, str]]:
    """Words of the example's titles, drawn afresh on each call."""
    with (BUNDLE / "config/data/us-bills.csv").open(encoding="utf-8") as file:
        vocabulary = " ".join(row["title"] for row in csv.DictReader(file)).split()
    for number in range(count):
        title = " ".join(random.choices(vocabulary, k=words))
        yield {"id": f"row-{number}", "title": f"{title} ({number})", "party": "DR"[number % 2]}


def write_rows(folder: Path, rows: Any) -> None:
    rows = iter(rows)
    first = next(rows)
    with (folder / "config/rows.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(first))
        writer.writeheader()
        writer.writerow(first)
        writer.writerows(rows)


def make_study(folder: Path, rows: Any, **sections: Any) -> Path:
    scaffold(folder)
    (folder / "config").mkdir()
    (folder / "config/codebook.yaml").write_bytes((BUNDLE / "config/codebook.yaml").read_bytes())
    write_rows(folder, rows)
    configure(folder, **sections)
    return folder


def configure(folder: Path, **sections: Any) -> None:
    table = {"path": "rows.csv", "id_column": "id", "fields_sent": "title"}
    table |= {"columns_preserved": "party"} | sections.pop("input", {})
    config = {"input": table, "codebook": "codebook.yaml"} | sections
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def live_provider(url: str, concurrency: int = 64) -> dict[str, Any]:
    settings = {"kind": "openai_compatible", "model": "instant", "base_url": url}
    return {"full": settings | FREE | {"max_concurrency": concurrency}}


def batch_provider(url: str) -> dict[str, Any]:
    return {"full": {"kind": "openai", "model": "gpt-6-luna", "base_url": url}}
