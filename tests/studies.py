"""Studies in a temporary folder, driven as a user drives them: by `snakemake` and `rubricate`."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from rubricate.steps.acts.init import scaffold

KEY = "sk-test-0123456789abcdef"
LABELS = ["yes", "no", "maybe"]
CODEBOOK = {"variables": {"label": {"categories": LABELS}}}
FREE = {"sync_input_price_per_million": 0, "sync_output_price_per_million": 0}
MODELS = {"openai": "gpt-6-luna", "anthropic": "claude-haiku-5-5", "openai_compatible": "small"}


def texts(count, start=0):
    return [{"id": f"d{n}", "text": f"Text number {n}."} for n in range(start, start + count)]


def provider(server, kind="openai_compatible", **settings):
    """A compatible server is free, and the vendors have their published prices."""
    prices = FREE if kind == "openai_compatible" else {"poll_seconds": 0.2}
    return {"kind": kind, "model": MODELS[kind], "base_url": server.url, **prices, **settings}


@dataclass
class Ended:
    status: int
    output: str


class Study:
    """`Study(folder, rows, providers={...})`: other keywords are sections of the config too."""

    def __init__(self, folder, rows=None, **sections):
        self.folder = Path(folder)
        self.environment = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
        # Each step is a process, which would otherwise compile the package again.
        self.environment["PYTHONDONTWRITEBYTECODE"] = ""
        self.config = {}
        if rows is not None:
            scaffold(self.folder)
            self.write_rows(rows)
            self.write("codebook.yaml", CODEBOOK)
            table = {"path": "rows.csv", "id_column": "id", "fields_sent": {"text": "text"}}
            self.configure(input=table, codebook="codebook.yaml")
            self.configure(**sections)

    def configure(self, **sections):
        """Keys of `input` and `task` are added, other sections replaced, and None removes one."""
        for name, section in sections.items():
            adds = name in ("input", "task") and section
            self.config[name] = self.config.get(name, {}) | section if adds else section
        self.write("config.yaml", {k: v for k, v in self.config.items() if v is not None})

    def write(self, name, content):
        """Write a file in `config/`: text, bytes, or data as the suffix says."""
        if not isinstance(content, str | bytes):
            dump = json.dumps if name.endswith(".json") else yaml.safe_dump
            content = dump(content, sort_keys=False)
        path = self.folder / "config" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def write_rows(self, rows, name="rows.csv"):
        (self.folder / "config").mkdir(exist_ok=True)
        with (self.folder / "config" / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    def start(self, *arguments, program="snakemake", **options):
        """Start a command in a process group of its own."""
        cores = ["--cores", "2"] if program == "snakemake" else []
        return subprocess.Popen(
            [Path(sys.executable).with_name(program), *cores, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
            **options,
        )

    def snakemake(self, *arguments, status=0):
        """Run to the end and return the output. `status=None` accepts any."""
        return finish(self.start(*arguments), status).output

    def rubricate(self, *arguments, status=0, typed=None):
        return finish(self.start(*arguments, program="rubricate"), status, typed).output

    def status(self, run):
        return json.loads(self.rubricate("status", run, "--json"))["runs"][0]

    def table(self, path):
        """A CSV file under `results/`, as a list of dicts."""
        with (self.folder / "results" / path).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def json(self, path):
        return json.loads((self.folder / "results" / path).read_bytes())

    def merged(self, run):
        return self.table(f"runs/{run}/outputs/merged.csv")

    def statuses(self, run):
        return {row["record_id"]: row["status"] for row in self.merged(run)}

    def summary(self, run):
        return self.json(f"runs/{run}/run_reports/run_summary.json")

    def failures(self, run):
        path = self.folder / "results/runs" / run / "outputs/failures.jsonl"
        return [json.loads(line) for line in path.read_bytes().split(b"\n") if line]

    def is_merged(self, run):
        return (self.folder / "results/runs" / run / "outputs/merged.csv").exists()

    def csv_bytes(self):
        results = self.folder / "results"
        return {path.relative_to(results): path.read_bytes() for path in results.rglob("*.csv")}

    def delete_results(self):
        shutil.rmtree(self.folder / "results")


def finish(process, status=0, typed=None, seconds=300):
    try:
        output = process.communicate(typed, timeout=seconds)[0]
    except subprocess.TimeoutExpired:
        raise AssertionError(f"The command hangs:\n{kill(process)}") from None
    assert "Traceback" not in output and "This is a bug" not in output, output
    assert status is None or process.returncode == status, output
    return Ended(process.returncode, output)


def kill(process):
    os.killpg(process.pid, signal.SIGKILL)
    return process.communicate()[0]


def wait_until(condition, seconds=90, pause=0.005):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The awaited moment never came."
        time.sleep(pause)
