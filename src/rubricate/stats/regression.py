"""Means and regressions with coded variables, corrected for the model's errors.

Egami, Hinck, Stewart and Wei (2023), "Using imperfect surrogates for downstream inference";
Angelopoulos, Bates, Fannjiang, Jordan and Zrnic (2023), Science 382(6671), 669-674.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit, stdtrit

from rubricate.stats.intervals import (
    Estimate,
    effective_count,
    normal_quantile,
    ratio,
    tail,
    typical_size,
    typical_swap,
)
from rubricate.stats.sampling import adds_up, gold_weights

Family = Literal["ols", "logit"]

MIN_GOLD_ROWS = 20
MIN_EFFECTIVE_COUNT = 5
ROUNDING = 1e-8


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
    reliance: float | Literal["tuned"] = 1.0,
    level: float = 0.95,
) -> Regression:
    """Solve Σ λ m(model row) + (R/π) [m(gold row) - λ m(model row)] = 0, m = x (y - μ(x'b)).

    `y` and the design matrix `x` (intercept included) are built from the model's labels, with NaN
    where it gave none. `gold_y` and `gold_x` are built from gold, with NaN outside the sample;
    omit the one that holds no coded variable. `probability` and `known` are as for shares.
    `reliance` is λ: 0 uses gold alone, and `tuned` picks the most precise, which helps weak models.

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
    model = _Rows(_filled(y), _filled(x), 1 - weights, family)
    gold = _Rows(gold_y[sampled], gold_x[sampled], weights[sampled], family)
    if reliance == "tuned":
        reliance = _best_reliance(model, gold, sampled)
    model = replace(model, weights=reliance * model.weights)
    corrected = _corrected(model, gold, sampled, cluster, level)
    if not adds_up(weights):
        note = (
            f"by their probabilities the gold rows stand for {weights.sum():,.0f} rows, "
            f"not {len(y):,}; correct the probabilities"
        )
        corrected = [Estimate(note=note)] * x.shape[1]
    return Regression(naive, corrected, len(y), int(np.sum(~labelled)), len(gold.y))


def naive_coefficients(y: np.ndarray, x: np.ndarray, family: Family) -> np.ndarray:
    """Return the plain fit on the complete rows, NaN if there is none."""
    rows = _complete(y, x)
    fit = _solve(_Rows(y[rows], x[rows], np.ones(rows.sum()), family))
    return np.full(x.shape[1], np.nan) if fit is None else fit[0]


def _naive(rows: _Rows, cluster: np.ndarray | None, level: float) -> list[Estimate]:
    fit = _solve(rows)
    if fit is None:
        return [Estimate(note="the model's labels do not determine the fit")] * rows.x.shape[1]
    b, bread = fit
    se = np.sqrt(_sandwich(rows.scores(b) @ bread, cluster))
    pull = (rows.x @ bread) ** 2
    notes = _no_spread(se, rows.y, pull, _effective_clusters(pull, cluster))
    return _estimates(b, se, normal_quantile(level) * se, notes)


def _best_reliance(model: _Rows, gold: _Rows, sampled: np.ndarray) -> float:
    """Return the slope of gold's scores on the model's, averaged over terms and kept in [0, 1].

    Angelopoulos, Duchi and Zrnic (2023), "PPI++: efficient prediction-powered inference".
    """
    fit = _solve(gold)
    if fit is None:
        return 1.0
    b, bread = fit
    paired = replace(gold, y=model.y[sampled], x=model.x[sampled])
    of_model, of_gold = paired.scores(b) @ bread, gold.scores(b) @ bread
    noise = gold.weights * (gold.weights - 1)
    slopes = ratio(noise @ (of_model * of_gold), noise @ of_model**2)
    return float(np.clip(np.nan_to_num(slopes, nan=1).mean(), 0, 1))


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

    pull = (model.x @ bread) ** 2
    clusters = _effective_clusters(pull, cluster)
    spare = np.maximum(clusters - 2, 1)
    safe = np.maximum(_sandwich(influence, None), variance * (1 + 2 / spare))
    safe += _unseen_errors(of_model, of_gold, sampled, gold.weights, level)
    margin = stdtrit(np.minimum(spare, max(n - terms, 1)), 1 - tail(level)) * np.sqrt(safe)
    thin = _too_thin(gold, bread, census=n == len(sampled))
    flat = _no_spread(np.sqrt(safe), gold.y, pull, clusters)
    return _estimates(
        b, np.sqrt(variance), margin, [t or f for t, f in zip(thin, flat, strict=True)]
    )


def _effective_clusters(pull: np.ndarray, cluster: np.ndarray | None) -> np.ndarray:
    """A term rests on the rows and clusters whose outcomes can move it: those with `pull`."""
    if cluster is None:
        return np.full(pull.shape[1], np.inf)
    return effective_count(_sums(pull, cluster))


def _no_spread(se: np.ndarray, y: np.ndarray, pull: np.ndarray, clusters: np.ndarray) -> list[str]:
    """Return for each term the reason, if any, that the sandwich cannot show its variance."""
    flat = se <= ROUNDING * np.abs(y).max() * np.sqrt(pull.sum(axis=0))

    def reason(clusters: float, flat: bool) -> str:
        if clusters < MIN_EFFECTIVE_COUNT:
            return f"this term rests on about {clusters:.0f} clusters, too few for an interval"
        return "the rows behind this term show no variation to base an interval on" * bool(flat)

    return list(map(reason, clusters, flat))


def _unseen_errors(
    of_model: np.ndarray,
    of_gold: np.ndarray,
    sampled: np.ndarray,
    weights: np.ndarray,
    level: float,
) -> np.ndarray:
    """Return the variance to add to each term for errors that the gold sample may have missed.

    A sample with few errors shows too little variance. A Wald interval for a Poisson count keeps
    its level if ¾z² events, about three, are added to the variance; so we add that many errors.
    Each is as large as a swap of two rows' values, or as the errors seen if those are larger.
    The corpus's own variance is a cushion of the same kind, and counts towards it.
    """
    seen = typical_size((of_gold - of_model[sampled]) ** 2)
    size = np.maximum(typical_swap(np.vstack([of_model, of_gold])), seen)
    added = 0.75 * normal_quantile(level) ** 2 * size * typical_size(weights * (weights - 1))
    cushion = np.minimum((of_model**2).sum(axis=0), weights @ of_gold**2)
    return np.maximum(added - cushion, 0)


def _too_thin(gold: _Rows, bread: np.ndarray, census: bool) -> list[str]:
    """Return for each term the reason, if any, that a normal approximation cannot be trusted."""
    counted = (gold.weights > 1) | census
    n, needed = int(counted.sum()), max(MIN_GOLD_ROWS, 5 * len(bread))
    rows = effective_count((gold.x @ bread * gold.weights[:, None])[counted] ** 2)

    def reason(rows: float) -> str:
        if n < needed:
            return f"only {n} sampled gold rows; an interval needs {needed}"
        if rows < MIN_EFFECTIVE_COUNT:
            return f"this term rests on about {rows:.0f} gold rows; code more rows"
        return ""

    return list(map(reason, rows))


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
    if not np.all(np.diag(matrix) > 1e-100):
        return None
    scale = np.outer(*[np.sqrt(np.diag(matrix))] * 2)
    if np.linalg.eigvalsh(matrix / scale)[0] < 1e-13:
        return None
    return np.linalg.inv(matrix / scale) / scale


def _sandwich(influence: np.ndarray, cluster: np.ndarray | None) -> np.ndarray:
    return ((influence if cluster is None else _sums(influence, cluster)) ** 2).sum(axis=0)


def _sums(values: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(cluster, column) for column in values.T])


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
