"""Time the statistics on a million rows, 1,000 of them with gold."""

from time import perf_counter

import numpy as np

from rubricate.stats.agreement import cohen_kappa, krippendorff_alpha
from rubricate.stats.planning import size_for_shares
from rubricate.stats.regression import corrected_regression
from rubricate.stats.shares import corrected_shares, shares_by_group

ROWS = 1_000_000
rng = np.random.default_rng(0)
truth, group = rng.integers(8, size=ROWS), rng.integers(50, size=ROWS)
runs = np.where(rng.random((ROWS, 3)) < 0.85, truth[:, None], rng.integers(8, size=(ROWS, 3)))
model, gold = runs[:, 0], np.where(np.arange(ROWS) < 1000, truth, -1)
x = np.column_stack([np.ones(ROWS), rng.normal(size=(ROWS, 4))])
y, gold_y = 1.0 * (model == 0), np.where(gold < 0, np.nan, gold == 0)
sets, numbers = np.eye(8)[runs[:, :2]], rng.normal(runs)

for name, job in {
    "shares of 8 categories": lambda: corrected_shares(model, gold, 8),
    "the same in 50 groups": lambda: shares_by_group(model, gold, 8, group),
    "OLS, 5 terms": lambda: corrected_regression(y, x, gold_y=gold_y),
    "logit, 5 terms, clusters": lambda: corrected_regression(
        y, x, gold_y=gold_y, family="logit", cluster=group
    ),
    "kappa": lambda: cohen_kappa(model, truth),
    "alpha, 3 runs of labels": lambda: krippendorff_alpha(runs),
    "alpha, 3 runs of numbers": lambda: krippendorff_alpha(numbers, "interval"),
    "alpha, 2 runs of sets": lambda: krippendorff_alpha(sets, "set"),
    "sample size": lambda: size_for_shares(np.bincount(model), 0.02, stratified=True),
}.items():
    start = perf_counter()
    job()
    print(f"{name:28}{perf_counter() - start:5.2f} s")
