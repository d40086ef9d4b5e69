"""A small run of scripts/coverage.py. The floors allow for its Monte Carlo error."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd

STUDIES = runpy.run_path(str(Path(__file__).parents[2] / "scripts/coverage.py"))["STUDIES"]


def run(study, draws, *cells):
    found = STUDIES[study](np.random.default_rng(0), draws, *cells)
    return pd.DataFrame(found).groupby("method")


def test_the_default_share_covers_where_wald_does_not_and_beats_gold_alone():
    cells = [
        (0.02, 0.99, 50, "false positives"),
        (0.1, 0.95, 100, "false negatives"),
        (0.5, 0.95, 300, "symmetric"),
    ]
    methods = run("grid", 250, cells)
    worst, width = methods.coverage.min(), methods.width.mean()
    assert worst["default"] >= 0.935 and worst["difference"] < 0.5
    assert width["default"] <= 0.8 * width["gold alone"]


def test_other_designs_and_agreement_cover():
    assert run("designs", 120, [(0.1, 0.9, 100)]).coverage.min().min() >= 0.92
    assert run("scores", 60, [(0.1, 0.95, 100)]).coverage.min().min() >= 0.9


def test_us_bills_intervals_are_given_and_cover():
    methods = run("bills", 50)
    coverage = methods.coverage.mean()
    assert coverage.filter(regex="^(?!naive)").min() >= 0.94
    assert coverage["naive shares"] < 0.7
    assert methods.given.min().min() >= 0.9
