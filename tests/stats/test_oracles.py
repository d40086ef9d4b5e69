"""Every case of tests/data/statistics-oracles.json."""

import json
from pathlib import Path

import numpy as np
import pytest

from rubricate.stats.agreement import cohen_kappa, krippendorff_alpha
from rubricate.stats.intervals import exact_interval, proportion, wilson_interval
from rubricate.stats.labels import majority
from rubricate.stats.paired import holm, mcnemar, paired_test
from rubricate.stats.regression import corrected_regression
from rubricate.stats.scores import label_scores
from rubricate.stats.shares import corrected_shares

CASES = json.loads((Path(__file__).parents[1] / "data/statistics-oracles.json").read_bytes())


def cases(*statistics):
    chosen = [case for case in CASES if case["statistic"] in statistics]
    assert chosen
    return pytest.mark.parametrize(
        ("given", "expected"),
        [pytest.param(c["inputs"], c["expected"], id=c["name"]) for c in chosen],
    )


def near(expected, tolerance=1e-9):
    return pytest.approx(np.array(expected, float), abs=tolerance, nan_ok=True)


def codes(values, labels):
    return np.array([labels.index(value) if value in labels else -1 for value in values])


@cases("binomial_interval")
def test_binomial_intervals(given, expected):
    x, n, level = given["x"], given["n"], given["conf"]
    assert exact_interval(x, n, level=level) == near(expected["exact"])
    assert wilson_interval(x, n, level=level) == near(expected["wilson"])
    weighted = proportion(np.arange(n) < x, weights=np.full(n, 7.3), level=level)
    assert (weighted.low, weighted.high) == near(expected["exact"])


@cases("tuning_table")
def test_label_scores(given, expected):
    labels, names = given["labels"], [protocol["label"] for protocol in given["protocols"]]
    for position, protocol in enumerate(given["protocols"]):
        repeat = names[:position].count(protocol["label"])
        name = protocol["label"] + (f".{repeat}" if repeat else "")
        passes = [[" ".join((r or "").lower().split()) for r in p] for p in protocol["replicates"]]
        votes = majority(np.column_stack([codes(replies, labels) for replies in passes]))
        s = label_scores(votes.label, codes(given["gold"], labels), len(labels))
        _, *row = next(row for row in expected["table"] if row["protocol"] == name).values()
        found = (s.n, s.accuracy.value, s.accuracy.low, s.accuracy.high, s.macro_f1, s.n_missing)
        assert found == near(row)
        for c, row in zip(s.per_category, expected["per_category"][name], strict=True):
            found = (c.n_gold, c.precision.value, c.recall.value, c.f1.value)
            assert found == near([row[key] for key in ("n_gold", "precision", "recall", "f1")])
        if rows := expected.get("rows", {}).get(name):
            assert votes.label.tolist() == codes(rows["label"], labels).tolist()
            assert votes.votes / len(passes) == near(rows["label_share"])
            assert votes.tied.tolist() == rows["tied"]


@cases("cohen_kappa", "weighted_kappa")
def test_kappa(given, expected):
    a, b = (codes(given[side], given["labels"]) for side in "ab")
    for key, options in {
        "kappa": {},
        "kappa_missing_as_own_category": {"keep_missing": True},
        "linear": {"distance": "linear"},
        "quadratic": {"distance": "quadratic"},
    }.items():
        if key in expected:
            assert cohen_kappa(a, b, **options).value == near(expected[key])


@cases("krippendorff_alpha")
def test_alpha(given, expected):
    for metric, alpha in expected.items():
        assert krippendorff_alpha(np.array(given["coders"], float).T, metric).value == near(alpha)


@cases("mcnemar_exact")
def test_mcnemar(given, expected):
    counts = [given[key] for key in ("both_right", "only_a_right", "only_b_right", "both_wrong")]
    assert mcnemar(*counts[1:3]) == near(expected["p"])
    a, b = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], counts, axis=1) == 1
    assert paired_test(a, b).p == near(expected["p"])


@cases("holm")
def test_holm(given, expected):
    assert holm(np.array(given["p"])) == near(expected["adjusted"])


@cases("gold_correct")
def test_corrected_shares(given, expected):
    labels, level = given["labels"], given["conf"]
    data = codes(given["model"], labels), codes(given["gold"], labels), len(labels)
    shares = corrected_shares(*data, method="difference", level=level)
    assert shares.n_unlabelled == expected["n_parse_failures"]
    for naive, e, row in zip(shares.naive, shares.corrected, expected["table"], strict=True):
        assert (naive.value, e.value, e.se, e.low, e.high) == near(list(row.values())[1:])
    default = corrected_shares(*data, level=level).corrected
    for e, row in zip(default, expected["recommended_default"], strict=True):
        assert (e.value, e.low, e.high) == near([row["estimate"], row["ci_lo"], row["ci_hi"]])


@cases("design_ols")
def test_regression_with_unequal_probabilities(given, expected):
    x, model, gold, pi = (np.array(given[key], float) for key in ("x", "model", "gold", "pi"))
    fit = corrected_regression(model, np.column_stack([x**0, x]), gold_y=gold, probability=pi)
    assert [e.value for e in fit.corrected] == near(expected["estimate"])
    assert [e.se for e in fit.corrected] == near(expected["se"])


def as_ppi(given, weight, family):
    """ppi-python averages predictions over the unlabelled rows alone, which rescales its λ."""
    said = np.array(given["yhat"] + given["yhat_unlabeled"], float)
    unlabelled = len(given["yhat_unlabeled"])
    x = np.array(given["X"] + given["X_unlabeled"]) if "X" in given else np.ones((len(said), 1))
    gold, reliance = np.array(given["y"] + [None] * unlabelled, float), weight * len(x) / unlabelled
    return corrected_regression(said, x, gold_y=gold, family=family, reliance=reliance).corrected


def weights_of(expected):
    for name, weight in [("lambda_1", 1), ("lambda_0.5", 0.5)]:
        yield weight, expected[name]
    yield expected["tuned"]["lambda_estimate"], expected["tuned"]


@cases("ppi_mean", "ppi_logistic")
def test_estimates_equal_ppi(given, expected):
    for weight, theirs in weights_of(expected):
        ours = as_ppi(given, weight, "logit" if "X" in given else "ols")
        assert [e.value for e in ours] == near(np.atleast_1d(theirs["estimate"]), 1e-5)
        # It centres labelled and unlabelled rows apart, and so estimates the variance otherwise.
        se = np.atleast_1d(np.subtract(theirs["ci_hi"], theirs["ci_lo"])) / 3.92
        assert [e.se for e in ours] == pytest.approx(se, rel=0.15)


@cases("ppi_ols")
def test_ols_against_ppi(given, expected):
    # It adds two separate fits where we solve one equation, so only those fits coincide.
    x, y, said, rest_x, rest = (
        np.array(given[key], float) for key in ("X", "y", "yhat", "X_unlabeled", "yhat_unlabeled")
    )

    def fit(y, x):
        return np.array([e.value for e in corrected_regression(y, x, gold_y=y).corrected])

    for weight, theirs in weights_of(expected):
        assert fit(weight * rest, rest_x) + fit(y - weight * said, x) == near(theirs["estimate"])
    pooled = rest_x.T @ rest / len(rest) + x.T @ (y - said) / len(y)
    root = np.linalg.solve(rest_x.T @ rest_x / len(rest), pooled)
    assert [e.value for e in as_ppi(given, 1, "ols")] == near(root)
