"""Measure how often the 95% intervals cover the truth, on simulated and real corpora.

    python scripts/coverage.py [STUDY ...] [--draws 1000] [--cells]

Each study yields cells, and each cell the intervals of many seeded gold samples.
"""

import argparse
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from rubricate.stats.agreement import cohen_kappa, krippendorff_alpha
from rubricate.stats.intervals import Estimate, difference, exact_interval, proportion
from rubricate.stats.paired import paired_test
from rubricate.stats.planning import allocate
from rubricate.stats.regression import corrected_mean, corrected_regression
from rubricate.stats.shares import corrected_shares, shares_by_group

ROOT = Path(__file__).parents[1]
ROWS = 10_000
ERRORS = ("symmetric", "false positives", "false negatives")
GRID = list(product((0.02, 0.1, 0.3, 0.5), (0.6, 0.8, 0.95, 0.99), (50, 100, 300, 1000), ERRORS))
SMALL_GRID = list(product((0.02, 0.3), (0.8, 0.99), (100, 300)))
REGRESSION_GRID = [(0.1, 0.8, 100), (0.1, 0.95, 300), (0.3, 0.8, 300), (0.3, 0.99, 100)]


class Cell(NamedTuple):
    """`coverage` and `width` are among the samples that were `given` an interval."""

    method: str
    name: str
    coverage: float
    width: float
    given: float


def tally(method, name, truth, estimates, repeats=None):
    low, high = np.array([(e.low, e.high) for e in estimates]).T
    repeats = np.ones(len(low)) if repeats is None else repeats
    given = ~np.isnan(low)
    if not given.any():
        return Cell(method, str(name), np.nan, np.nan, 0)
    covered = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
    coverage, width = (np.average(v[given], weights=repeats[given]) for v in (covered, high - low))
    return Cell(method, str(name), coverage, width, np.average(given, weights=repeats))


def corpus(prevalence, accuracy, errors="symmetric", rows=ROWS):
    """Return true and model labels, sorted into TP, FN, FP and TN, and those four counts."""
    positives, wrong = round(rows * prevalence), round(rows * (1 - accuracy))
    missed = {
        "symmetric": round(wrong * prevalence),
        "false positives": 0,
        "false negatives": min(wrong, round(0.8 * positives)),
    }[errors]
    counts = [positives - missed, missed, wrong - missed, rows - positives - wrong + missed]
    return np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts), np.array(counts)


def sample(rng, values, n, missing=-1):
    """Blank all but a simple random sample of n rows."""
    gold = np.full_like(values, missing)
    rows = rng.choice(len(values), n, replace=False)
    gold[rows] = values[rows]
    return gold


def stratified_sample(rng, truth, strata, n):
    """Return gold drawn as `allocate` says, and every row's probability."""
    sizes = np.bincount(strata)
    taken, gold = allocate(sizes, n), np.empty_like(truth)
    for stratum, count in enumerate(taken):
        gold[strata == stratum] = sample(rng, truth[strata == stratum], count)
    return gold, (taken / sizes)[strata]


def flipped(rng, labels, rate):
    return np.where(rng.random(len(labels)) < rate, 1 - labels, labels)


def grid(rng, draws, cells=GRID):
    for cell in cells:
        prevalence, accuracy, n, errors = cell
        truth, model, counts = corpus(prevalence, accuracy, errors)
        # Samples with the same four counts give the same interval, so each is computed once.
        tables = rng.multivariate_hypergeometric(counts, n, size=2 * draws)
        tables, repeats = np.unique(tables, axis=0, return_counts=True)
        place = np.concatenate([np.arange(count) for count in counts])
        found = defaultdict(list)
        for table in tables:
            gold = np.where(place < np.repeat(table, counts), truth, -1)
            found["default"].append(corrected_shares(model, gold, 2).corrected[1])
            shares = corrected_shares(model, gold, 2, method="difference")
            found["difference"].append(shares.corrected[1])
            found["naive"].append(shares.naive[1])
            found["gold alone"].append(Estimate(0, *exact_interval(table[:2].sum(), n)))
        for method, estimates in found.items():
            yield tally(method, cell, prevalence, estimates, repeats)


def designs(rng, draws, cells=SMALL_GRID):
    for cell in cells:
        prevalence, accuracy, n = cell
        truth, model, _ = corpus(prevalence, accuracy, rows=4000)
        group = (rng.random(len(truth)) < 0.2 + 0.2 * truth).astype(int)
        gap = truth[group == 1].mean() - truth[group == 0].mean()
        # Two rows in five repeat one of 200 texts, and with it that text's labels.
        texts = np.append(rng.permutation(4000)[:2400], rng.choice(rng.choice(4000, 200), 1600))
        chance = rng.lognormal(0, 0.7, len(truth)) * (1 + 3 * model)
        chance = np.minimum(chance * n / chance.sum(), 1)
        patchy = np.where(rng.random(len(truth)) < 0.05 + 0.2 * truth, -1, model)
        known = np.isin(np.arange(len(truth)), np.flatnonzero(truth == model)[::20])
        found = defaultdict(list)
        for _ in range(draws):
            gold = sample(rng, truth, n)
            a, b = (s.corrected[1] for s in shares_by_group(model, gold, 2, group))
            found["group difference", gap].append(difference(b, a))
            by_label, probability = stratified_sample(rng, truth, model, n)
            unequal = np.where(rng.random(len(truth)) < chance, truth, -1)
            for method, shares in {
                "stratified": corrected_shares(model, by_label, 2, probability=probability),
                "unequal probabilities": corrected_shares(model, unequal, 2, probability=chance),
                "missing labels": corrected_shares(patchy, gold, 2),
                "known rows": corrected_shares(model, np.where(known, truth, gold), 2, known=known),
            }.items():
                found[method, prevalence].append(shares.corrected[1])
            shares = corrected_shares(model[texts], sample(rng, truth[texts], n), 2)
            found["40% duplicate texts", truth[texts].mean()].append(shares.corrected[1])
        for (method, target), estimates in found.items():
            yield tally(method, cell, target, estimates)


def fit(y, x, family):
    """Return the coefficients that gold for every row would give."""
    whole = corrected_regression(y, x, gold_y=y, family=family)
    return [estimate.value for estimate in whole.naive]


def design(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def regressions(rng, draws, cells=REGRESSION_GRID):
    rows = 2000
    for cell, family, role in product(cells, ("ols", "logit"), ("outcome", "regressor", "both")):
        prevalence, accuracy, n = cell
        z = rng.normal(size=rows)
        x = (rng.random(rows) < prevalence).astype(float)
        y = (rng.random(rows) < expit(np.log(prevalence) + x + z / 2)).astype(float)
        rate = (1 - accuracy) * 2 * expit(z + x - y)
        said_y = y if role == "regressor" else flipped(rng, y, rate)
        said_x = x if role == "outcome" else flipped(rng, x, rate)
        chance = 1 + (said_x if role == "regressor" else said_y)
        chance *= n / chance.sum()
        true_x, model_x = design(x, z), design(said_x, z)
        gold = [np.where(rng.random(rows) < chance, y, np.nan) for _ in range(draws)]
        options = {"gold_x": true_x, "family": family, "probability": chance}
        for method, reliance in {f"{family}, {role}": 1, "tuned": "tuned"}.items():
            fits = [
                corrected_regression(said_y, model_x, gold_y=g, reliance=reliance, **options)
                for g in gold
            ]
            for term, truth in list(enumerate(fit(y, true_x, family)))[1:]:
                yield tally(method, (*cell, term), truth, [f.corrected[term] for f in fits])
    for noise, rate, n in product((0.3, 2), (0.02, 1), (50, 200)):
        y = rng.gamma(2, size=rows)
        said = rng.normal(y, 0.05) + (rng.random(rows) < rate) * noise * rng.gamma(2, size=rows)
        means = [corrected_mean(said, sample(rng, y, n, np.nan)) for _ in range(draws)]
        yield tally("mean", (noise, rate, n), y.mean(), [m.corrected[0] for m in means])


def strain(rng, draws):
    """The hardest case for a regression: few errors, all one way, in a large corpus."""
    rows, group = 20_000, np.arange(20_000) % 4 == 0
    x = design(group)
    for family, prevalence, missed in product(("ols", "logit"), (0.05, 0.3), (0.1, 0.4)):
        y = 1.0 * (rng.random(rows) < prevalence)
        said = y * ~(group & (rng.random(rows) < missed))
        fits = [
            corrected_regression(said, x, gold_y=sample(rng, y, 200, np.nan), family=family)
            for _ in range(draws)
        ]
        truth, cell = fit(y, x, family)[1], (family, prevalence, missed)
        yield tally("errors in one group", cell, truth, [f.corrected[1] for f in fits])
    for rate in (0.01, 0.02, 0.04, 0.08):
        y = 1.0 * (rng.random(rows) < 0.2)
        said = np.maximum(y, rng.random(rows) < rate)
        means = [corrected_mean(said, sample(rng, y, 100, np.nan)) for _ in range(draws)]
        yield tally("false positives", rate, y.mean(), [m.corrected[0] for m in means])


def populations(rng, draws):
    """A new corpus every time, with clusters, and a slope of 0.2 in the population behind it."""
    for clusters, accuracy in product((12, 40, 500), (0.8, 0.99)):
        cluster = np.arange(2000) % clusters
        x, found = design(cluster % 2), []
        for _ in range(draws):
            chance = 0.3 + 0.2 * x[:, 1] + rng.uniform(-0.25, 0.25, clusters)[cluster]
            y = 1.0 * (rng.random(len(x)) < chance)
            said = np.where(rng.random(len(x)) < 0.03, np.nan, flipped(rng, y, 1 - accuracy))
            gold = sample(rng, y, 200, np.nan)
            found.append(corrected_regression(said, x, gold_y=gold, cluster=cluster).corrected[1])
        yield tally("clusters, missing labels", (clusters, accuracy), 0.2, found)


def coefficient(rng, draws, name, y, x, said_y, said_x, family, cluster=None):
    """Tally the first slope over gold samples of 200 rows."""
    truth = fit(y, x, family)[1]
    gold = [sample(rng, y, 200, np.nan) for _ in range(draws)]
    options = {"gold_x": x, "family": family, "cluster": cluster}
    for method, reliance in {"coefficients": 1, "coefficients, tuned": "tuned"}.items():
        fits = [
            corrected_regression(said_y, said_x, gold_y=g, reliance=reliance, **options)
            for g in gold
        ]
        yield tally(method, name, truth, [f.corrected[1] for f in fits])
    yield tally("naive coefficients", name, truth, [fits[0].naive[1]])


def bills(rng, draws):
    table = pd.read_csv(ROOT / "config/data/us-bills.csv", index_col="id")
    said = pd.read_csv(ROOT / "tests/data/us-bills-model-labels.csv", index_col="id").topic
    truth, topics = pd.factorize(table.topic)
    model, k = topics.get_indexer(said[table.index]), len(topics)
    democrat = (table.party == "Democrat").to_numpy(int)
    simple, layered, gaps = [], [], []
    for _ in range(draws):
        gold = sample(rng, truth, 200)
        simple.append(corrected_shares(model, gold, k))
        rep, dem = shares_by_group(model, gold, k, democrat)
        gaps.append(list(map(difference, dem.corrected, rep.corrected)))
        gold, probability = stratified_sample(rng, truth, model, 200)
        layered.append(corrected_shares(model, gold, k, probability=probability))
    x, support = design(democrat), np.log1p(table.cosponsors.to_numpy(float))
    for c, topic in enumerate(topics):
        y, said_y = 1.0 * (truth == c), 1.0 * (model == c)
        gap = y[democrat == 1].mean() - y[democrat == 0].mean()
        yield tally("shares", topic, y.mean(), [s.corrected[c] for s in simple])
        yield tally("naive shares", topic, y.mean(), [simple[0].naive[c]])
        yield tally("shares, stratified", topic, y.mean(), [s.corrected[c] for s in layered])
        yield tally("party differences", topic, gap, [g[c] for g in gaps])
        yield from coefficient(rng, draws, f"{topic} ~ party, logit", y, x, said_y, x, "logit")
        if topic == "education":
            sponsor = pd.factorize(table.sponsor_id)[0]
            for name, *arguments in [
                ("education ~ party, logit, sponsors", y, x, said_y, x, "logit", sponsor),
                ("education ~ party, ols", y, x, said_y, x, "ols"),
                ("log cosponsors ~ education", support, design(y), support, design(said_y), "ols"),
            ]:
                yield from coefficient(rng, draws, name, *arguments)


def articles(rng, draws):
    table = pd.read_csv(ROOT / "tests/data/future-of-coding/future-of-coding.csv")
    for run in table.filter(regex="^(relevant|inequality)_"):
        rows = table[table[run].notna()]
        truth, model = rows["gold_" + run.split("_")[0]].to_numpy(int), rows[run].to_numpy(int)
        found = [corrected_shares(model, sample(rng, truth, 200), 2) for _ in range(draws)]
        yield tally("shares", run, truth.mean(), [s.corrected[1] for s in found])
        yield tally("naive shares", run, truth.mean(), [found[0].naive[1]])
        x = design((rows.year.to_numpy() - 1996) / 10)
        yield from coefficient(
            rng, draws, f"{run} ~ decade", 1.0 * truth, x, 1.0 * model, x, "logit"
        )


def scores(rng, draws, cells=SMALL_GRID):
    for prevalence, accuracy, n in cells:
        truth, model, _ = corpus(prevalence, accuracy, rows=100_000)
        other = flipped(rng, model, 0.02)
        scale = np.clip(np.rint(rng.normal(2, 1, len(truth))), 0, 4).astype(int)
        rating = np.where(truth == model, scale, rng.permutation(scale))
        pairs, ratings = np.column_stack([truth, model]), np.column_stack([scale, rating])
        numbers = ratings + rng.normal(0, 0.2, ratings.shape)
        methods = {
            "kappa": (pairs, lambda t: cohen_kappa(*t.T)),
            "quadratic kappa": (ratings, lambda t: cohen_kappa(*t.T, distance="quadratic")),
            "alpha, three coders": (np.column_stack([pairs, other]), krippendorff_alpha),
            "alpha, ordinal": (ratings, lambda t: krippendorff_alpha(t, "ordinal")),
            "alpha, interval": (numbers, lambda t: krippendorff_alpha(t, "interval")),
            "paired difference": (
                np.column_stack([model == truth, other == truth]),
                lambda t: paired_test(*t.T).difference,
            ),
        }
        cell = (prevalence, accuracy, n // 2)
        for method, (table, estimate) in methods.items():
            found = [estimate(table[rng.choice(len(table), n // 2)]) for _ in range(draws)]
            yield tally(method, cell, estimate(table).value, found)
        truth, model, _ = corpus(prevalence, accuracy, "false negatives")
        found = []
        for _ in range(draws):
            gold, probability = stratified_sample(rng, truth, model, n // 2)
            found.append(proportion((gold == model)[gold >= 0], weights=1 / probability[gold >= 0]))
        yield tally("weighted accuracy", cell, accuracy, found)


STUDIES = {
    f.__name__: f
    for f in (grid, designs, regressions, strain, populations, bills, articles, scores)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--cells", action="store_true", help="print every cell")
    options = parser.parse_args()
    for study in options.studies:
        cells = pd.DataFrame(STUDIES[study](np.random.default_rng(0), options.draws))
        summary = cells.groupby("method", sort=False).agg(
            cells=("name", "size"),
            worst=("coverage", "min"),
            mean=("coverage", "mean"),
            width=("width", "mean"),
            least_given=("given", "min"),
        )
        for table in (cells, summary) if options.cells else (summary,):
            print(f"\n{study}\n{table.to_string(float_format='{:.3f}'.format)}", flush=True)


if __name__ == "__main__":
    main()
