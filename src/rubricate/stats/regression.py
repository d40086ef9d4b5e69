"""Means and regressions with coded variables, corrected for the model's errors.

Egami, Hinck, Stewart and Wei (2023), "Using imperfect surrogates for downstream inference";
Angelopoulos, Bates, Fannjiang, Jordan and Zrnic (2023), Science 382(6671), 669-674.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, stdtrit

from rubricate.stats.intervals import (
    Estimate,
    normal_quantile,
    ratio,
    tail,
    typical_size,
    typical_swap,
)
from rubricate.stats.sampling import gold_weights

Family = Literal["ols", "logit"]

MIN_GOLD_ROWS = 20
MIN_INFORMATIVE_ROWS = 5
MIN_CLUSTERS = 10


@dataclass(frozen=True)
class Regression:
    """One estimate per column of x. `naive` takes the model's labels as true, where it gave any."""

    naive: list[Estimate]
    corrected: list[Estimate]
    n_rows: int
    n_unlabelled: int
    n_gold: int


@dataclass(frozen=True)
class _Rows:
    """Weighted rows of the estimating equation Σ w x (y - μ(x'b)) = 0."""

    y: np.ndarray
    x: np.ndarray
    weights: np.ndarray
    family: Family

    def fitted(self, b: np.ndarray) -> np.ndarray:
        return expit(self.x @ b) if self.family == "logit" else self.x @ b

    def scores(self, b: np.ndarray) -> np.ndarray:
        return self.x * (self.y - self.fitted(b))[:, None]

    def derivatives(self, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of the scores, and J: minus its slope."""
        mu = self.fitted(b)
        curvature = self.weights * mu * (1 - mu) if self.family == "logit" else self.weights
        return (self.weights * (self.y - mu)) @ self.x, (self.x.T * curvature) @ self.x


def corrected_mean(
    model: np.ndarray,
    gold: np.ndarray,
    *,
    probability: np.ndarray | None = None,
    known: np.ndarray | None = None,
    cluster: np.ndarray | None = None,
    level: float = 0.95,
) -> Regression:
    """Return the mean of a coded number, as a regression on a constant."""
    return corrected_regression(
        model, np.ones((len(model), 1)), gold_y=gold,
        probability=probability, known=known, cluster=cluster, level=level,
    )  # fmt: skip


def corrected_regression(
    y: np.ndarray,
    x: np.ndarray,
    *,
    gold_y: np.ndarray | None = None,
    gold_x: np.ndarray | None = None,
    family: Family = "ols",
    probability: np.ndarray | None = None,
    known: np.ndarray | None = None,
    cluster: np.ndarray | None = None,
    reliance: float = 1.0,
    level: float = 0.95,
) -> Regression:
    """Solve Σ λ m(model row) + (R/π) [m(gold row) - λ m(model row)] = 0, m = x (y - μ(x'b)).

    `y` and the design matrix `x` (intercept included) are built from the model's labels, with NaN
    where it gave none. `gold_y` and `gold_x` are built from gold, with NaN outside the sample;
    omit the one that holds no coded variable. `probability` and `known` are as for shares.
    `reliance` is λ: 0 uses gold alone.

    `se` is the sandwich J⁻¹ M J⁻¹, summed within each `cluster`. The interval is wider than
    ± z se, to allow for errors that the sample missed. Where gold is too thin, an estimate has a
    `note` in place of `se` and the interval.
    """
    if gold_y is None and gold_x is None:
        raise ValueError("Need gold_y, gold_x or both.")
    gold_y, gold_x = (y if gold_y is None else gold_y), (x if gold_x is None else gold_x)
    _check(y, x, gold_y, gold_x, family)
    weights = gold_weights(_complete(gold_y, gold_x), probability, known)
    labelled, sampled = _complete(y, x), weights > 0
    if cluster is not None:
        cluster = np.unique(cluster, return_inverse=True)[1]

    as_labelled = _Rows(y[labelled], x[labelled], np.ones(labelled.sum()), family)
    naive = _naive(as_labelled, None if cluster is None else cluster[labelled], level)
    # Any guess keeps the correction unbiased, so a missing label costs precision only.
    model = _Rows(_filled(y), _filled(x), reliance * (1 - weights), family)
    gold = _Rows(gold_y[sampled], gold_x[sampled], weights[sampled], family)
    corrected = _corrected(model, gold, sampled, cluster, level)
    return Regression(naive, corrected, len(y), int(np.sum(~labelled)), len(gold.y))


def _naive(rows: _Rows, cluster: np.ndarray | None, level: float) -> list[Estimate]:
    fit = _solve(rows)
    if fit is None:
        return [Estimate(note="the model's labels do not determine the fit")] * rows.x.shape[1]
    b, bread = fit
    se = np.sqrt(_sandwich(rows.scores(b) @ bread, cluster))
    return _estimates(b, se, normal_quantile(level) * se, [""] * len(b))


def _corrected(
    model: _Rows, gold: _Rows, sampled: np.ndarray, cluster: np.ndarray | None, level: float
) -> list[Estimate]:
    n, terms = gold.x.shape
    if _inverse(gold.x.T @ gold.x) is None:
        note = "the gold rows do not tell the terms apart; code more rows, or drop a term"
        return [Estimate(note=note)] * terms
    fit = _solve(model, gold)
    if fit is None:
        note = "the corrected fit has no stable solution; code more rows, or drop a term"
        return [Estimate(note=note)] * terms
    b, bread = fit
    of_model, of_gold = model.scores(b) @ bread, gold.scores(b) @ bread
    influence = of_model * model.weights[:, None]
    influence[sampled] += of_gold * gold.weights[:, None]
    variance = _sandwich(influence, cluster)

    safe, freedom = _sandwich(influence, None), n - terms
    clusters = None if cluster is None else int(cluster.max()) + 1
    if clusters is not None and clusters > 1:
        safe = np.maximum(safe, variance * clusters / (clusters - 1))
        freedom = min(freedom, clusters - 1)
    unseen = normal_quantile(level) ** 2 * _one_error(of_model, of_gold, sampled, gold.weights)
    margin = stdtrit(max(freedom, 1), 1 - tail(level)) * np.sqrt(safe + unseen)
    return _estimates(b, np.sqrt(variance), margin, _too_thin(gold, bread, clusters))


def _one_error(
    of_model: np.ndarray, of_gold: np.ndarray, sampled: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return what one more error in the gold sample would add to each term's variance.

    A sample with few errors shows too little variance. Adding z² of them gives a sample with none
    the limit of Wilson's interval, and fades as errors are seen. As far as model and gold agree
    exactly, an error is sized as a swap of two rows' values; otherwise, like those observed.
    """
    errors = of_gold - of_model[sampled]
    swap = typical_swap(np.vstack([of_model, of_gold]))
    agreeing = np.mean(errors**2 <= 1e-12 * swap, axis=0)
    size = agreeing * swap + (1 - agreeing) * typical_size(errors**2)
    return size * typical_size(weights * (weights - 1))


def _too_thin(gold: _Rows, bread: np.ndarray, clusters: int | None) -> list[str]:
    """Return for each term the reason, if any, that a normal approximation cannot be trusted.

    A term rests on (Σa²)²/Σa⁴ gold rows, where a is how far a row's outcome moves it
    (Satterthwaite 1946, Biometrics Bulletin 2(6), 110-114).
    """
    terms = len(bread)
    if clusters is not None and clusters < MIN_CLUSTERS:
        return [f"only {clusters} clusters; an interval needs {MIN_CLUSTERS}"] * terms
    drawn = gold.weights > 1
    if not drawn.any() and gold.weights.sum() >= 0:
        return [""] * terms
    needed = max(MIN_GOLD_ROWS, 5 * terms)
    if drawn.sum() < needed:
        return [f"only {drawn.sum()} sampled gold rows; an interval needs {needed}"] * terms
    pull = (gold.x @ bread * gold.weights[:, None])[drawn] ** 2
    rows = np.nan_to_num(ratio(pull.sum(axis=0), typical_size(pull)))
    return [
        f"this term rests on about {count:.0f} gold rows; code more rows"
        if count < MIN_INFORMATIVE_ROWS
        else ""
        for count in rows
    ]


def _solve(*parts: _Rows) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the root and J⁻¹ by Newton's method, or None if there is no stable root."""
    b = np.zeros(parts[0].x.shape[1])
    for _ in range(30):
        scores, slopes = zip(*(part.derivatives(b) for part in parts), strict=True)
        bread = _inverse(np.sum(slopes, axis=0))
        if bread is None:
            return None
        step = bread @ np.sum(scores, axis=0)
        b = b + step
        if parts[0].family == "ols" or np.abs(parts[0].x @ step).max() < 1e-7:
            return b, bread
    return None


def _inverse(matrix: np.ndarray) -> np.ndarray | None:
    """Invert a positive definite matrix, whatever the units of its columns; else return None."""
    if not np.all(np.diag(matrix) > 0):
        return None
    scale = np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    if np.linalg.eigvalsh(matrix / scale)[0] < 1e-13:
        return None
    return np.linalg.inv(matrix / scale) / scale


def _sandwich(influence: np.ndarray, cluster: np.ndarray | None) -> np.ndarray:
    if cluster is not None:
        influence = np.column_stack([np.bincount(cluster, column) for column in influence.T])
    return (influence**2).sum(axis=0)


def _estimates(
    b: np.ndarray, se: np.ndarray, margin: np.ndarray, notes: list[str]
) -> list[Estimate]:
    return [
        Estimate(value, note=note) if note else Estimate(value, value - m, value + m, s)
        for value, s, m, note in zip(b.tolist(), se.tolist(), margin.tolist(), notes, strict=True)
    ]


def _complete(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    return ~np.isnan(y) & ~np.isnan(x).any(axis=1)


def _filled(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    means = np.nansum(values, axis=0) / np.maximum(np.sum(~missing, axis=0), 1)
    return np.where(missing, means, values)


def _check(
    y: np.ndarray, x: np.ndarray, gold_y: np.ndarray, gold_x: np.ndarray, family: Family
) -> None:
    if family not in ("ols", "logit"):
        raise ValueError(f"Need family 'ols' or 'logit'; got {family!r}.")
    if x.ndim != 2 or gold_x.shape != x.shape or not y.shape == gold_y.shape == x.shape[:1]:
        raise ValueError("Need one entry of y, and one row of x, per corpus row; gold likewise.")
    if any(np.isinf(values).any() for values in (y, x, gold_y, gold_x)):
        raise ValueError("Need finite values in the outcome and the regressors.")
    if family == "logit" and any(np.any((values < 0) | (values > 1)) for values in (y, gold_y)):
        raise ValueError("Need an outcome between 0 and 1 for a logit.")
