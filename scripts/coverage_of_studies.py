"""How often the intervals in `results/estimates/` cover the truth, from gold table to CSV file.

Each draw is a study of `us-bills` with an empty store and a new gold set. It goes through the code
of `rubricate sample` and of the rules `gold`, `covariates` and `estimate`, without Snakemake.

    python scripts/coverage_of_studies.py [DRAWS] [DESIGN...]
"""

import csv
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import yaml

from rubricate.steps import covariates, estimate, gold, ingest
from rubricate.steps.acts.frame import Frame
from rubricate.steps.acts.sample import draw
from rubricate.steps.job import Job
from rubricate.study.load import load_study

ROOT = Path(__file__).parent.parent
ESTIMATES = {
    "shares": {"share": "topic"},
    "parties": {"share": "topic", "by": "party"},
    "logit": {"formula": "I(topic == 'education') ~ party", "family": "logit"},
    "ols": {"formula": "log1p(cosponsors) ~ I(topic == 'health') + party"},
}


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


BILLS = read(ROOT / "config/data/us-bills.csv")
MODEL = {row["id"]: row["topic"] for row in read(ROOT / "tests/data/us-bills-model-labels.csv")}
TOPIC = {bill["id"]: bill["topic"] for bill in BILLS}
IDS = np.array(list(TOPIC))


def truths():
    topic, party = (np.array([bill[key] for bill in BILLS]) for key in ("topic", "party"))
    republican, found = party == "Republican", {}
    for name in set(topic):
        shares = [np.mean(topic[party == side] == name) for side in ("Democrat", "Republican")]
        found["shares", name] = np.mean(topic == name)
        found["parties/differences", name] = shares[0] - shares[1]
        if name == "education":
            odds = np.log(shares) - np.log1p(np.negative(shares))
            found["logit", "Intercept"] = odds[0]
            found["logit", "party[T.Republican]"] = odds[1] - odds[0]
    x = np.column_stack([np.ones(len(topic)), topic == "health", republican])
    fit = np.linalg.lstsq(x, np.log1p([int(bill["cosponsors"]) for bill in BILLS]))[0]
    terms = ["Intercept", "I(topic == 'health')", "party[T.Republican]"]
    return found | {("ols", term): value for term, value in zip(terms, fit, strict=True)}


class Trial:
    def __init__(self, folder):
        self.folder, self.gold = folder, None
        shutil.copy(ROOT / "config/codebook.yaml", folder)
        kept = ("id", "party", "cosponsors")
        rows = [{key: bill[key] for key in kept} | {"said": MODEL[bill["id"]]} for bill in BILLS]
        write(folder / "bills.csv", rows)
        ingest.run(Job(self.study(), ""))

    def study(self):
        config = {
            "input": {"path": "bills.csv", "id_column": "id"},
            "codebook": "codebook.yaml",
            "runs": {"model": {"columns": {"topic": "said"}}},
            "gold": self.gold,
            "estimates": ESTIMATES,
        }
        (self.folder / "config.yaml").write_text(yaml.safe_dump(config))
        return load_study(self.folder / "config.yaml", self.folder)

    def label(self, ids, chances=None, **declared):
        shutil.rmtree(self.folder / "store", ignore_errors=True)
        chances = np.ones(len(ids)) if chances is None else chances
        rows = [{"id": i, "topic": TOPIC[i], "p": p} for i, p in zip(ids, chances, strict=True)]
        write(self.folder / "gold.csv", rows)
        self.gold = {"path": ["gold.csv"], "columns": {"topic": "topic"}, **declared}

    def sample(self, rng, size, stratified, coded=None):
        sheet = self.folder / f"sheet-{len(self.gold['path'])}.csv"
        sheet.unlink(missing_ok=True)
        draw(Frame(self.study(), None, None, stratified), size, int(rng.integers(2**31)), sheet)
        write(sheet, [row | {"topic": TOPIC[row["id"]]} for row in read(sheet)[:coded]])
        self.gold["path"].append(sheet.name)

    def intervals(self):
        study, results = self.study(), self.folder / "results"
        files = SimpleNamespace(gold=[results / "gold/gold.parquet"], corpus=results / "corpus")
        tables = [results / f"estimates/{name}.csv" for name in ESTIMATES]
        gold.run(Job(study, ""))
        covariates.run(Job(study, "", input=files, output=[files.corpus]))
        estimate.run(Job(study, "", input=files, output=tables))
        for table in ("shares", "parties/differences", "logit", "ols"):
            for row in read(results / f"estimates/{table}.csv"):
                limits = [float(row[end] or "nan") for end in ("ci_lo", "ci_hi")]
                yield (table, row.get("category") or row["term"]), limits


def declared(trial, rng):
    """500 random rows, of which 200 are the holdout."""
    trial.label(rng.choice(IDS, 500, replace=False), sampling="random")


def weighted(trial, rng):
    """About 500 rows by `probability_column`, Republicans' twice as often; 40% are the holdout."""
    chances = np.array([0.28 if bill["party"] == "Republican" else 0.14 for bill in BILLS])
    drawn = rng.random(len(IDS)) < chances
    trial.label(IDS[drawn], chances[drawn], probability_column="p")


def stratified(trial, rng):
    """100 rows picked because the model is wrong, then `rubricate sample 200 --stratify`."""
    trial.label([id_ for id_ in IDS if MODEL[id_] != TOPIC[id_]][:100])
    trial.sample(rng, 200, True)


def waves(trial, rng):
    """100 random rows, a simple sample of 60, and a stratified one of 150 with 100 coded."""
    trial.label(rng.choice(IDS, 100, replace=False), sampling="random")
    trial.sample(rng, 60, False)
    trial.sample(rng, 150, True, coded=100)


DESIGNS = {design.__name__: design for design in (declared, weighted, stratified, waves)}


def coverage(design, draws, seed=0):
    """For each table: worst and mean coverage, and the least share of draws with an interval."""
    rng, truth, limits = np.random.default_rng(seed), truths(), defaultdict(list)
    with TemporaryDirectory() as folder:
        trial = Trial(Path(folder))
        for _ in range(draws):
            DESIGNS[design](trial, rng)
            for key, interval in trial.intervals():
                limits[key].append(interval)
    tables = defaultdict(list)
    for key, intervals in limits.items():
        low, high = np.array(intervals).T
        given = ~np.isnan(low)
        covered = (low <= truth[key]) & (truth[key] <= high)
        tables[key[0]].append((covered[given].mean(), given.mean()))
    return {
        table: (min(c for c, _ in cells), np.mean([c for c, _ in cells]), min(g for _, g in cells))
        for table, cells in tables.items()
    }


if __name__ == "__main__":
    print(f"{'design':12}{'table':22}{'worst':>7}{'mean':>7}{'given':>7}")
    for name in sys.argv[2:] or DESIGNS:
        for table, shares in coverage(name, int(sys.argv[1]) if sys.argv[1:] else 1000).items():
            print(f"{name:12}{table:22}" + "".join(f"{100 * s:7.1f}" for s in shares), flush=True)
