"""Intervals for proportions and bounded means, with or without sampling weights."""

from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
from scipy.special import betaincinv, ndtri


@dataclass(frozen=True)
class Estimate:
    """A value and its interval. `note` is a caveat, or the reason that there is no interval."""

    value: float = nan
    low: float = nan
    high: float = nan
    se: float = nan
    note: str = ""


def tail(level: float) -> float:
    """Return the probability that a two-sided interval leaves on each side."""
    if not 0 < level < 1:
        raise ValueError(f"Need 0 < level < 1, such as 0.95; got {level=}.")
    return (1 - level) / 2


def normal_quantile(level: float) -> float:
    """Return z for a two-sided interval: 1.96 at 0.95."""
    return float(-ndtri(tail(level)))


def exact_interval(hits: int, n: int, *, level: float = 0.95) -> tuple[float, float]:
    """Return the exact binomial interval: quantiles of Beta(x, n-x+1) and Beta(x+1, n-x).

    Clopper and Pearson (1934), Biometrika 26(4), 404-413.
    """
    _check_counts(hits, n)
    return _limits((hits, n - hits + 1), (hits + 1, n - hits), level)


def wilson_interval(hits: int, n: int, *, level: float = 0.95) -> tuple[float, float]:
    """Return the score interval, (x + z²/2 ± z √(x(n - x)/n + z²/4)) / (n + z²).

    Wilson (1927), JASA 22(158), 209-212.
    """
    _check_counts(hits, n)
    z = normal_quantile(level)
    centre = hits + z**2 / 2
    margin = z * sqrt(hits * (n - hits) / n + z**2 / 4)
    low, high = (centre - margin) / (n + z**2), (centre + margin) / (n + z**2)
    return (low if hits else 0.0), (high if hits < n else 1.0)


def proportion(
    values: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    level: float = 0.95,
    heaviest: float = 0,
    repeats: np.ndarray | None = None,
) -> Estimate:
    """Return the weighted mean of values in [0, 1], such as hits, with its interval.

    For hits of equal weight this is the exact interval. Otherwise see `beta_shapes`. `heaviest`
    is the largest weight that a row could have had, if that row may be outside the sample.
    `repeats` counts each row so many times.
    """
    if not len(values):
        return Estimate(note="no rows")
    weights = checked_weights(weights, len(values))
    repeats = np.ones(len(values)) if repeats is None else repeats
    mean = float(np.average(values, weights=weights * repeats))
    lower, upper = beta_shapes(values, weights, repeats, max(heaviest, weights.max()))
    low, high = _limits(lower, upper, level)
    return Estimate(mean, min(low, mean), max(high, mean))


def beta_shapes(
    values: np.ndarray, weights: np.ndarray, repeats: np.ndarray, heaviest: float
) -> list[tuple[float, float]]:
    """Return the two beta distributions whose quantiles are a mean's lower and upper limit.

    Each adds one row of the heaviest weight, with value 0 or 1, as Fay and Feuer (1997, Statistics
    in Medicine 16, 791-801) do for rates. With p the new mean, it is Beta(pm, (1 - p)m) on the
    effective size m = p(1 - p) (Σw)² / Σw²(y - p)² of Korn and Graubard (1998, Survey
    Methodology 24, 193-201).
    """
    shapes = []
    weights, repeats = np.append(weights, heaviest), np.append(repeats, 1)
    mass = weights * repeats
    for extreme in (0.0, 1.0):
        padded = np.append(values, extreme)
        hit, miss = mass @ padded, mass @ (1 - padded)
        spread = (mass * weights) @ (padded - hit / (hit + miss)) ** 2
        scale = (hit * miss / spread if hit and miss else 1) / (hit + miss)
        shapes.append((hit * scale, miss * scale))
    return shapes


def difference(a: Estimate, b: Estimate) -> Estimate:
    """Return a - b for independent estimates, such as one category's shares in two groups.

    The lower limit is a - b - √((a - a.low)² + (b.high - b)²), and the upper its mirror image.
    Zou and Donner (2008), Statistics in Medicine 27, 1693-1702.
    """
    value = a.value - b.value
    return Estimate(
        value,
        value - float(np.hypot(a.value - a.low, b.high - b.value)),
        value + float(np.hypot(a.high - a.value, b.value - b.low)),
        float(np.hypot(a.se, b.se)),
        a.note or b.note,
    )


def checked_weights(weights: np.ndarray | None, n: int) -> np.ndarray:
    """Return n positive weights, all 1 if none are given."""
    if weights is None:
        return np.ones(n)
    if len(weights) != n or not np.all(np.isfinite(weights) & (weights > 0)):
        raise ValueError(f"Need a positive, finite weight for each of {n} rows.")
    return weights.astype(float)


def ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    """Return top / bottom, and NaN where the bottom is zero."""
    return top / np.where(bottom == 0, nan, bottom)


def typical_size(sizes: np.ndarray) -> np.ndarray:
    """Return Σs²/Σs down each column: the size of the terms that make up most of the sum."""
    return np.nan_to_num(ratio((sizes**2).sum(axis=0), sizes.sum(axis=0)))


def effective_count(sizes: np.ndarray) -> np.ndarray:
    """Return (Σs)²/Σs² down each column: how many equal terms a sum of unequal ones is worth.

    Satterthwaite (1946), Biometrics Bulletin 2(6), 110-114.
    """
    return np.nan_to_num(ratio(sizes.sum(axis=0), typical_size(sizes)))


def typical_swap(values: np.ndarray) -> np.ndarray:
    """Return the typical squared change from giving one row another's value, for each column.

    That is E(d⁴)/E(d²) over pairs of rows, or μ₄/σ² + 3σ². It is 1 for values of 0 and 1,
    however rare either is.
    """
    squares = (values - values.mean(axis=0)) ** 2
    return typical_size(squares) + 3 * squares.mean(axis=0)


def _limits(
    lower: tuple[float, float], upper: tuple[float, float], level: float
) -> tuple[float, float]:
    alpha = tail(level)
    return (
        float(betaincinv(*lower, alpha)) if lower[0] else 0.0,
        float(betaincinv(*upper, 1 - alpha)) if upper[1] else 1.0,
    )


def _check_counts(hits: int, n: int) -> None:
    if n < 1 or not 0 <= hits <= n:
        raise ValueError(f"Need n >= 1 and 0 <= hits <= n; got {hits=}, {n=}.")
