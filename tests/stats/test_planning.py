import numpy as np
import pytest
from pytest import approx
from scipy import stats

from rubricate.stats import planning
from rubricate.stats.shares import corrected_shares


def test_size_for_accuracy_agrees_with_llmrcontent():
    # Its gold_size picks 300 from a grid whose step before is 200.
    assert 200 < planning.size_for_accuracy(0.1) <= 300
    widths = [np.ptp(stats.binomtest(x, 40).proportion_ci()) for x in range(41)]
    assert planning.accuracy_width(40) == approx(stats.binom.pmf(range(41), 40, 0.85) @ widths)


def test_size_to_see_a_rare_category():
    n = planning.size_to_see(0.02, 10)
    assert stats.binom.sf(9, n - 1, 0.02) < 0.95 <= stats.binom.sf(9, n, 0.02)


def test_allocation_follows_square_roots_within_each_stratum_s_size():
    assert planning.allocate(np.array([10_000, 2500, 0]), 152).tolist() == [101, 51, 0]
    sizes = np.array([300, 0, 2, 40, 1])
    for n in range(4, 344):
        taken = planning.allocate(sizes, n)
        assert taken.sum() == n and np.all((sizes > 0) <= taken) and np.all(taken <= sizes)


@pytest.mark.parametrize("stratified", [False, True])
def test_the_planned_size_gives_the_wanted_width(stratified):
    rng, counts = np.random.default_rng(3), np.array([4500, 500])
    n = planning.size_for_shares(counts, 0.08, accuracy=0.9, stratified=stratified)
    model = np.repeat([0, 1], counts)
    truth = model ^ (np.arange(5000) % 10 == 0)
    chance = (planning.allocate(counts, n) / counts)[model] if stratified else n / 5000
    samples = (np.where(rng.random(5000) < chance, truth, -1) for _ in range(100))
    found = [corrected_shares(model, gold, 2).corrected[1] for gold in samples]
    assert np.mean([e.high - e.low for e in found]) == approx(0.08, rel=0.04)


def test_a_width_that_no_sample_reaches_asks_for_every_row():
    assert planning.size_for_shares(np.array([30, 0, 5]), 1e-6, unlabelled=2) == 37
