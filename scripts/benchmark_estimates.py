"""Time an estimate over a million rows, as Snakemake runs it.

python scripts/benchmark_estimates.py [ROWS]
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import yaml
from pyarrow import csv

from rubricate.steps.acts.init import scaffold

TOPICS = np.array(list("abcdefgh"))
ESTIMATES = {
    "shares by party": {"share": "topic", "by": "party"},
    "clustered logit, 5 terms": {
        "formula": "I(topic == 'a') ~ party * center(year) + age",
        "family": "logit",
        "cluster": "sponsor",
    },
}


def write_study(folder, rows):
    scaffold(folder)
    (folder / "config").mkdir()
    rng = np.random.default_rng(0)
    truth = rng.choice(TOPICS, rows)
    columns = {
        "id": np.char.add("r", np.arange(rows).astype(str)),
        "said": np.where(rng.random(rows) < 0.8, truth, rng.choice(TOPICS, rows)),
        "human": np.where(np.arange(rows) < 1000, truth, ""),
        "party": rng.choice(["left", "right"], rows),
        "year": rng.integers(1990, 2020, rows),
        "age": rng.normal(50, 10, rows).round(2),
        "sponsor": rng.integers(0, 5000, rows),
    }
    csv.write_csv(pa.table(columns), folder / "config/rows.csv")
    codebook = {"variables": {"topic": {"categories": TOPICS.tolist()}}}
    (folder / "config/codebook.yaml").write_text(yaml.safe_dump(codebook))


def configure(folder, estimates):
    config = {
        "input": {"path": "rows.csv", "id_column": "id"},
        "codebook": "codebook.yaml",
        "runs": {"model": {"columns": {"topic": "said"}}},
        "gold": {"columns": {"topic": "human"}, "sampling": "random"},
        "estimates": estimates,
    }
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))


def snakemake(folder):
    """Seconds on the clock, and of CPU."""

    def now():
        return np.array([time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    start, command = now(), [Path(sys.executable).with_name("snakemake"), "--cores", "2"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return "{:5.1f} s, {:5.1f} s of CPU".format(*(now() - start))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        study = Path(scratch)
        write_study(study, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
        configure(study, {})
        snakemake(study)
        print(f"{'nothing to do':55}{snakemake(study)}")
        for name, estimate in ESTIMATES.items():
            configure(study, {"one": estimate})
            print(f"{name + ', newly added':55}{snakemake(study)}")
            (study / "results/estimates/one.csv").unlink()
            print(f"{name + ', its own rule alone':55}{snakemake(study)}")
