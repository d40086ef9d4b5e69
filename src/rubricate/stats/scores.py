"""Scores of a model's answers against gold, by LLMRcontent's rules.

A row without an answer is wrong and stays in the denominator: a false negative for its gold
category, and nobody's false positive. Every row must have gold.
"""

from dataclasses import dataclass
from math import nan

import numpy as np

from rubricate.stats.agreement import cohen_kappa
from rubricate.stats.intervals import Estimate, checked_weights, proportion, ratio
from rubricate.stats.labels import check_labels, jaccard, midranks


@dataclass(frozen=True)
class CategoryScores:
    """One category's scores. F1 is undefined without a true positive."""

    n_gold: int
    precision: Estimate
    recall: Estimate
    f1: Estimate


@dataclass(frozen=True)
class LabelScores:
    """`macro_f1` is over all categories of the codebook, with an undefined F1 counted as 0."""

    n: int
    n_missing: int
    accuracy: Estimate
    macro_f1: float
    kappa: Estimate
    majority_baseline: float
    per_category: list[CategoryScores]


@dataclass(frozen=True)
class OrdinalScores:
    """`mean_absolute_error`, in steps, and `spearman` are over the rows with an answer."""

    within_one: Estimate
    linear_kappa: Estimate
    quadratic_kappa: Estimate
    mean_absolute_error: float
    spearman: float


@dataclass(frozen=True)
class NumberScores:
    """`accuracy` is the share within the tolerance. The rest is over the rows with an answer."""

    n: int
    n_missing: int
    accuracy: Estimate
    mean_absolute_error: float = nan
    root_mean_squared_error: float = nan
    bias: float = nan
    pearson: float = nan
    spearman: float = nan


@dataclass(frozen=True)
class SetScores:
    """`accuracy` is the share of rows with exactly the gold set."""

    n: int
    n_missing: int
    accuracy: Estimate
    jaccard: Estimate
    micro_f1: float
    macro_f1: float
    majority_baseline: float
    per_category: list[CategoryScores]


def confusion_matrix(
    model: np.ndarray, gold: np.ndarray, categories: int, *, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return counts, or sums of weights: gold in rows, and a last column for no answer."""
    check_labels(model, gold, categories)
    _check_gold(model, gold, gold < 0)
    width = categories + 1
    cells = gold.astype(int) * width + model.astype(int) % width
    return np.bincount(cells, weights, categories * width).reshape(categories, width)


def label_scores(
    model: np.ndarray,
    gold: np.ndarray,
    categories: int,
    *,
    weights: np.ndarray | None = None,
    level: float = 0.95,
) -> LabelScores:
    """Score a single-choice field. The baseline always answers gold's largest category."""
    weights = checked_weights(weights, len(gold))
    shares = confusion_matrix(model, gold, categories, weights=weights).sum(axis=1) / weights.sum()
    each = [_category(model == c, gold == c, weights, level) for c in range(categories)]
    return LabelScores(
        n=len(gold),
        n_missing=int(np.sum(model < 0)),
        accuracy=proportion(model == gold, weights=weights, level=level),
        macro_f1=_macro_f1(each),
        kappa=cohen_kappa(model, gold, keep_missing=True, weights=weights, level=level),
        majority_baseline=float(shares.max()),
        per_category=each,
    )


def ordinal_scores(
    model: np.ndarray, gold: np.ndarray, *, weights: np.ndarray | None = None, level: float = 0.95
) -> OrdinalScores:
    """Return what an ordered field adds to `label_scores`: credit for near misses."""
    _check_gold(model, gold, gold < 0)
    answers = np.where(model < 0, nan, model)
    steps = number_scores(answers, gold, tolerance=1, weights=weights, level=level)
    linear, quadratic = (
        cohen_kappa(model, gold, distance=d, keep_missing=True, weights=weights, level=level)
        for d in ("linear", "quadratic")
    )
    return OrdinalScores(
        steps.accuracy, linear, quadratic, steps.mean_absolute_error, steps.spearman
    )


def within(a: np.ndarray, b: np.ndarray, tolerance: float = 0) -> np.ndarray:
    """Return where two numbers differ by at most `tolerance`, rounding aside. Missing never is."""
    return np.isclose(a, b, rtol=1e-12, atol=tolerance * (1 + 1e-12))


def number_scores(
    model: np.ndarray,
    gold: np.ndarray,
    *,
    tolerance: float = 0,
    weights: np.ndarray | None = None,
    level: float = 0.95,
) -> NumberScores:
    """Score a numeric field. `bias` is the mean of model minus gold."""
    _check_gold(model, gold, np.isnan(gold))
    weights = checked_weights(weights, len(gold))
    accuracy = proportion(within(model, gold, tolerance), weights=weights, level=level)
    answered = ~np.isnan(model)
    n, n_missing = len(gold), int(np.sum(~answered))
    if not answered.any():
        return NumberScores(n, n_missing, accuracy)
    model, gold, weights = model[answered], gold[answered], weights[answered]
    errors = model.astype(float) - gold
    return NumberScores(
        n,
        n_missing,
        accuracy,
        mean_absolute_error=float(np.average(np.abs(errors), weights=weights)),
        root_mean_squared_error=float(np.sqrt(np.average(errors**2, weights=weights))),
        bias=float(np.average(errors, weights=weights)),
        pearson=_correlation(model, gold, weights),
        spearman=_correlation(midranks(model, weights), midranks(gold, weights), weights),
    )


def set_scores(
    model: np.ndarray, gold: np.ndarray, *, weights: np.ndarray | None = None, level: float = 0.95
) -> SetScores:
    """Score a multi-label field, given as rows by categories. Micro-F1 is 2TP / (said + true)."""
    _check_gold(model, gold, np.isnan(gold))
    weights = checked_weights(weights, len(gold))
    said, true = model == 1, gold == 1
    each = [_category(s, t, weights, level) for s, t in zip(said.T, true.T, strict=True)]
    found, claimed = weights @ (said & true).sum(axis=1), weights @ (1 * said + true).sum(axis=1)
    sets = np.unique(true, axis=0, return_inverse=True)[1].ravel()
    return SetScores(
        n=len(gold),
        n_missing=int(np.isnan(model).any(axis=1).sum()),
        accuracy=proportion((model == gold).all(axis=1), weights=weights, level=level),
        jaccard=proportion(np.nan_to_num(jaccard(model, gold)), weights=weights, level=level),
        micro_f1=float(ratio(2 * found, claimed)),
        macro_f1=_macro_f1(each),
        majority_baseline=float(np.bincount(sets, weights).max() / weights.sum()),
        per_category=each,
    )


def _category(
    said: np.ndarray, true: np.ndarray, weights: np.ndarray, level: float
) -> CategoryScores:
    """F1 is 2J / (1 + J) for the proportion J = TP / (TP + FP + FN), and takes its interval."""
    hits = said & true

    def among(rows: np.ndarray, heaviest: float) -> Estimate:
        return proportion(hits[rows], weights=weights[rows], heaviest=heaviest, level=level)

    # A false negative could lie in any stratum, also one where the sample showed none.
    recall, overlap = among(true, weights.max()), among(said | true, weights.max())
    value, low, high = (2 * j / (1 + j) for j in (overlap.value, overlap.low, overlap.high))
    f1 = Estimate(value, low, high) if hits.any() else Estimate(note="no true positive")
    return CategoryScores(int(true.sum()), among(said, 0), recall, f1)


def _macro_f1(each: list[CategoryScores]) -> float:
    return float(np.mean(np.nan_to_num([scores.f1.value for scores in each])))


def _correlation(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    if not np.ptp(a) or not np.ptp(b):
        return nan
    covariance = np.cov(a, b, aweights=weights, ddof=0)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))


def _check_gold(model: np.ndarray, gold: np.ndarray, missing: np.ndarray) -> None:
    if not len(gold) or model.shape != gold.shape or missing.any():
        raise ValueError("Need at least one row to score, and gold for every row.")
