"""Each rule and command once, in a study that has a use for all of them."""

import json
import random
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import (
    RUBRICATE,
    SNAKEMAKE,
    batch_provider,
    bench,
    made_up_rows,
    make_study,
    timed,
)

TOPICS = ["defense", "health", "taxation", "education", "crime", "transportation", "energy"]
SECTIONS = {
    "protocols": {"plain": {}, "reversed": {"category_order": "reversed"}},
    "gold": {"columns": {"topic": "human"}, "sampling": "random"},
    "tuning": {"protocols": ["plain", "reversed"]},
    "validation": ["plain"],
    "runs": {"full": {"protocol": "plain"}, "theirs": {"columns": {"topic": "theirs"}}},
    "comparisons": {"both": ["full", "theirs"]},
    "estimates": {
        "topics": {"run": "full", "share": "topic", "by": "party"},
        "health": {"run": "full", "formula": "I(topic == 'health') ~ party", "family": "logit"},
    },
}
ON_REQUEST = [
    "results/runs/full/provisional.csv",
    "results/runs/full/outputs/merged.dta",
    "results/estimates/topics/dsl.csv",
    "results/replication/SHA256SUMS",
]
AFTERWARDS = [
    "status",
    "check",
    "note full Done.",
    "notes",
    "lock plain",
    "retry full",
    "cancel full",
    "verify",
    "sample 200 --stratify --run full",
]


def labelled(rows: int, gold_rows: int):
    gold = set(random.sample(range(rows), gold_rows))
    for number, row in enumerate(made_up_rows(rows)):
        human = random.choice(TOPICS) if number in gold else ""
        yield row | {"human": human, "theirs": random.choice(TOPICS)}


def seconds_by_rule(study: Path) -> dict[str, float]:
    """From Snakemake's own records, which it keeps for each output of a job."""
    files = (path for path in (study / ".snakemake/metadata").rglob("*") if path.is_file())
    jobs = defaultdict(float)
    for record in sorted((json.loads(path.read_bytes()) for path in files), key=_start):
        jobs[record["rule"]] = max(jobs[record["rule"]], record["endtime"] - _start(record))
    return jobs


def _start(record: dict) -> float:
    return record["starttime"] or record["endtime"]


def time_every_step(rows: int) -> None:
    def command(words: str, folder: Path) -> None:
        timed(f"{rows:,} rows: rubricate {words}", [*RUBRICATE, *words.split()], folder)

    with bench() as (scratch, _, url):
        table = labelled(rows, min(500, rows // 2))
        study = make_study(scratch / "s", table, providers=batch_provider(url), **SECTIONS)
        command("init new --from s/config/rows.csv", scratch)
        command("approve --yes", study)
        one_by_one = [SNAKEMAKE[0], "--cores", "1"]
        timed(f"{rows:,} rows: snakemake --cores 1", one_by_one, study)
        timed(f"{rows:,} rows: what is built on request", [*one_by_one, *ON_REQUEST], study)
        for rule, seconds in seconds_by_rule(study).items():
            print(f"    rule {rule:41}{seconds:7.2f} s wall")
        for words in AFTERWARDS:
            command(words, study)
