from itertools import product

import numpy as np
from pytest import approx

from rubricate.stats.intervals import Estimate
from rubricate.stats.robustness import Fragility, fragility, permutation_placebo, stability

GRID = np.array(list(product(["terse", "long"], ["luna", "node"])))


def cells(*values, margin):
    return [Estimate(value, value - margin, value + margin) for value in values]


def test_stability_counts_signs_among_valid_cells():
    s = stability(np.array([2, np.nan, 1, -1, 0]))
    assert (s.status, s.n_failed, s.sign_agreement, s.median) == ("ok", 1, 0.5, 0.5)
    assert stability(np.array([np.nan, 1])).status == "reference_failed"
    assert stability(np.array([np.nan])).status == "no_valid_estimates"


def test_a_flip_within_noise_is_not_fragility():
    assert fragility(GRID, cells(0.3, -0.05, 0.2, -0.4, margin=0.2)) == Fragility(
        "flips", 2, [3], [1]
    )
    assert fragility(GRID, cells(0.3, -0.05, 0.2, -0.4, margin=0.01)).changes == 1
    assert fragility(GRID, cells(0.3, -0.05, np.nan, 0.4, margin=0.2)).status == "no_flip"
    assert fragility(GRID, cells(0.1, -0.1, 0.1, -0.1, margin=0.2)).status == "inconclusive"
    assert fragility(GRID, cells(0.7, 0.6, 0.2, 0.1, margin=0.1), threshold=0.5).cells == [2]


def test_placebo():
    party = np.arange(400) % 2

    def gap(labels):
        return labels[party == 1].mean() - labels[party == 0].mean()

    real = permutation_placebo(party, gap)
    assert real.p == 1 / 201
    assert (real.null_low, real.null_high) == approx((-0.098, 0.098), abs=0.03)
    assert permutation_placebo(np.arange(400) // 200, gap).p > 0.8
    share = permutation_placebo(party, np.mean)
    assert share.degenerate and np.isnan(share.p)
