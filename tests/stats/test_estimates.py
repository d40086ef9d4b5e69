import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import optimize, special, stats

from rubricate.stats.intervals import Estimate, difference, wilson_interval
from rubricate.stats.regression import corrected_mean, corrected_regression
from rubricate.stats.sampling import holdout_probability
from rubricate.stats.shares import corrected_shares, shares_by_group


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def values(estimates, field="value"):
    return [getattr(estimate, field) for estimate in estimates]


@pytest.fixture
def data(rng):
    x = sm.add_constant(np.column_stack([rng.random(1500) < 0.4, rng.normal(size=1500)]))
    y = 1.0 * (rng.random(1500) < special.expit(x @ [-0.5, 1, 0.5]))
    said_y, said_x = np.abs(y - (rng.random(1500) < 0.1)), x.copy()
    said_x[:, 1] = np.abs(x[:, 1] - (rng.random(1500) < 0.1))
    return y, x, said_y, said_x


@pytest.mark.parametrize("seed", range(60))
def test_shares_sum_to_one_and_lie_in_their_intervals_however_little_there_is(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 40)
    model, truth, group = rng.integers(-1, 3, n), rng.integers(3, size=n), rng.integers(3, size=n)
    probability = rng.choice([0.1, 0.5, 1], n)
    gold = np.where(rng.random(n) < probability, truth, -1)
    for shares in shares_by_group(model, gold, 3, group, probability=probability):
        if shares.n_gold or shares.n_unlabelled < shares.n_rows:
            assert sum(values(shares.corrected)) == approx(1)
            assert all(0 <= e.low <= e.value <= e.high <= 1 + 1e-12 for e in shares.corrected)
        else:
            assert all(np.isnan(e.value) and e.note for e in shares.corrected)


def test_known_rows_count_as_they_are_and_say_nothing_of_errors(rng):
    model = rng.integers(2, size=1000)
    gold = np.where(rng.random(1000) < 0.1, model ^ (rng.random(1000) < 0.2), -1)
    rest = corrected_shares(model, gold, 2).corrected[1]
    dev = np.ones(250, int)
    known = np.arange(1250) >= 1000
    whole = corrected_shares(np.append(model, dev), np.append(gold, dev), 2, known=known)
    for field in ("value", "low", "high"):
        assert getattr(whole.corrected[1], field) == approx(0.8 * getattr(rest, field) + 0.2)


def test_a_sample_stratified_by_label_needs_probabilities_on_gold_rows_only():
    model, gold = np.repeat([0, 1], [900, 100]), np.full(1000, -1)
    gold[:50], gold[900:950] = np.arange(50) < 5, np.arange(50) < 40
    probability = np.where(gold < 0, np.nan, np.where(model, 0.5, 50 / 900))
    found = corrected_shares(model, gold, 2, probability=probability).corrected[1]
    rare, common = (stats.binomtest(x, 50).proportion_ci().high - x / 50 for x in (40, 5))
    assert found.value == approx(0.9 * 0.1 + 0.1 * 0.8)
    margin = np.hypot(0.1 * rare * 0.5**0.5, 0.9 * common * (1 - 50 / 900) ** 0.5)
    assert found.high == approx(0.17 + margin)


def test_holdout_probability():
    # 500 of 2,500 rows are drawn; 300 become known, and 200 stand for the other 2,200.
    assert holdout_probability(np.array([0.2, 1]), 0.4).tolist() == [approx(200 / 2200), 1]


def test_a_group_without_gold_claims_nothing():
    model, gold = np.array([0, 1, 0, 1]), np.array([0, 1, -1, -1])
    e = shares_by_group(model, gold, 2, np.array([0, 0, 1, 1]))[1].corrected[0]
    assert (e.low, e.high) == (0, 1) and "uncorrected" in e.note


def test_difference_matches_newcombe():
    # Newcombe (1998), Statistics in Medicine 17, 873-890, method 10.
    a, b = (Estimate(x / n, *wilson_interval(x, n)) for x, n in [(56, 70), (48, 80)])
    assert (difference(a, b).low, difference(a, b).high) == approx((0.0524, 0.3339), abs=5e-5)


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(("family", "theirs"), [("ols", sm.OLS), ("logit", sm.Logit)])
def test_full_gold_and_the_naive_fit_match_statsmodels(rng, data, family, theirs, clustered):
    y, x, said_y, said_x = data
    cluster = rng.integers(80, size=len(y)) if clustered else None
    said_y[:30] = np.nan
    fit = corrected_regression(said_y, said_x, gold_y=y, gold_x=x, family=family, cluster=cluster)
    assert fit.n_unlabelled == 30
    for ours, start, *arrays in [(fit.corrected, 0, y, x), (fit.naive, 30, said_y, said_x)]:
        errors = {"cov_type": "HC0"}
        if clustered:
            groups = {"groups": cluster[start:], "use_correction": False}
            errors = {"cov_type": "cluster", "cov_kwds": groups}
        expected = theirs(*(a[start:] for a in arrays)).fit(disp=False, **errors)
        assert values(ours) == approx(expected.params)
        assert values(ours, "se") == approx(expected.bse)


@pytest.mark.parametrize(("family", "mean"), [("ols", lambda t: t), ("logit", special.expit)])
def test_coded_outcome_and_regressor_solve_the_corrected_equation(rng, data, family, mean):
    y, x, said_y, said_x = data
    probability = 0.15 + 0.2 * said_y
    w = (rng.random(len(y)) < probability) / probability

    def equation(b):
        return ((1 - w) * (said_y - mean(said_x @ b))) @ said_x + (w * (y - mean(x @ b))) @ x

    gold = {"gold_y": np.where(w > 0, y, np.nan), "gold_x": x}
    fit = corrected_regression(said_y, said_x, **gold, family=family, probability=probability)
    assert values(fit.corrected) == approx(optimize.root(equation, np.zeros(3)).x, abs=1e-6)


def test_units_of_a_regressor_do_not_matter(data):
    y, x, said_y, _ = data
    gold = np.where(np.arange(len(y)) < 200, y, np.nan)
    plain, scaled = (
        corrected_regression(said_y, x * [1, 1, unit], gold_y=gold, family="logit").corrected[2]
        for unit in (1, 1e9)
    )
    assert (scaled.low * 1e9, scaled.high * 1e9) == approx((plain.low, plain.high))


def test_a_sample_without_errors_does_not_prove_the_model_right(rng):
    said = 1.0 * (rng.random(100_000) < 0.3)
    e = corrected_mean(said, np.where(np.arange(len(said)) < 100, said, np.nan)).corrected[0]
    assert 0.03 < e.high - e.value < 0.04


def test_tuning_drops_a_useless_model(rng):
    y, said = rng.normal(size=(2, 5000))
    gold, x = np.where(np.arange(5000) < 500, y, np.nan), np.ones((5000, 1))
    tuned = corrected_regression(said, x, gold_y=gold, reliance="tuned").corrected[0]
    assert tuned.se == approx(stats.sem(y[:500]), rel=0.02)


def test_thin_gold_gives_a_reason_in_place_of_an_interval(data):
    y, x, said, _ = data
    row = np.arange(len(y))
    gold = np.where(row < 200, y, np.nan)

    def last(**changes):
        e = corrected_regression(**{"y": said, "x": x, "gold_y": gold} | changes).corrected[-1]
        assert np.isnan([e.low, e.high, e.se]).all()
        return e.note

    assert "only 12 sampled" in last(gold_y=np.where(row < 12, y, np.nan))
    assert "only 0 sampled" in last(known=row < 200)
    assert "about 2 gold rows" in last(x=sm.add_constant(1.0 * ((row >= 198) & (row < 230))))
    assert "tell the terms apart" in last(x=sm.add_constant(1.0 * (row > 1400)))
    assert "stand for 400 rows, not 1,500" in last(probability=np.full(len(y), 0.5))
    assert "about 3 clusters" in last(cluster=row % 3)
    assert "no stable solution" in last(y=1.0 * (row < 50), gold_y=0 * gold, family="logit")


def test_an_interval_is_empty_where_the_sandwich_is_zero(data):
    y, x, _, _ = data
    row, dummy = np.arange(len(y)), x[:, :2]
    gold = np.where(row < 200, 1, np.nan)
    # Residuals sum to zero within a cluster that has a term of its own, and in a constant group.
    for outcome, terms, cluster, cause in [
        (y, x[:, :1], 0 * row, "clusters"),
        (y, dummy, x[:, 1].astype(int), "clusters"),
        (0 * y, x[:, :1], None, "no variation"),
        (0 * y + 2.1, x, None, "no variation"),
        (y * x[:, 1], dummy, None, "no variation"),
    ]:
        groups = row if cluster is None else cluster
        expected = sm.OLS(outcome, terms).fit(cov_type="HC0")
        influence = (terms * expected.resid[:, None]) @ expected.normalized_cov_params
        assert np.bincount(groups, influence[:, 0]) == approx(0, abs=1e-9)
        fit = corrected_regression(outcome, terms, gold_y=gold * outcome, cluster=cluster)
        for e in (fit.naive[0], fit.corrected[0]):
            assert e.value == approx(expected.params[0], abs=1e-9)
            assert np.isnan([e.low, e.high, e.se]).all() and cause in e.note
    assert fit.naive[1].se == approx(expected.bse[1])


def test_nonsense_is_refused():
    labels = np.array([0, 1, 1])
    with pytest.raises(ValueError, match="probability"):
        corrected_shares(labels, np.array([0, 1, -1]), 2, probability=np.array([0.5, 0.5, 0]))
    with pytest.raises(ValueError, match="from -1 to 0"):
        corrected_shares(labels, labels, 1)
    with pytest.raises(ValueError, match="between 0 and 1"):
        corrected_regression(2.0 * labels, np.ones((3, 1)), gold_y=labels, family="logit")
