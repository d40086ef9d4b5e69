"""Whether a conclusion depends on the protocol, over a grid of cells, after LLMRcontent's audit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, isnan, nan

import numpy as np

from rubricate.stats.intervals import Estimate, tail


@dataclass(frozen=True)
class Stability:
    """`status` is `ok`, `reference_failed` or `no_valid_estimates`."""

    status: str
    n_failed: int
    reference: float = nan
    minimum: float = nan
    median: float = nan
    maximum: float = nan
    iqr: float = nan
    sign_agreement: float = nan


@dataclass(frozen=True)
class Fragility:
    """The fewest changed dimensions that flip the conclusion (inf if none), and the cells.

    `unclear` cells lie on the other side too, but within sampling noise or without an interval.
    `status` is `flips`, `no_flip`, `inconclusive` (the reference's own interval does not settle
    the question) or `reference_failed`.
    """

    status: str
    changes: float
    cells: list[int]
    unclear: list[int]


@dataclass(frozen=True)
class Placebo:
    """An estimate against the band of its values under shuffled labels."""

    value: float
    p: float = nan
    null_low: float = nan
    null_median: float = nan
    null_high: float = nan
    degenerate: bool = False


def stability(values: np.ndarray, *, reference: int = 0) -> Stability:
    """Summarise one estimate per cell, NaN where it failed.

    `sign_agreement` is the share of valid cells, the reference included, with the reference's sign.
    """
    valid, own = values[np.isfinite(values)], float(values[reference])
    failed = len(values) - len(valid)
    if not len(valid):
        return Stability("no_valid_estimates", failed)
    least, lower, median, upper, most = np.quantile(valid, [0, 0.25, 0.5, 0.75, 1]).tolist()
    agreement = float(np.mean(np.sign(valid) == np.sign(own))) if np.isfinite(own) else nan
    status = "reference_failed" if isnan(agreement) else "ok"
    return Stability(status, failed, own, least, median, most, upper - lower, agreement)


def fragility(
    settings: np.ndarray, estimates: Sequence[Estimate], *, reference: int = 0, threshold: float = 0
) -> Fragility:
    """Find the cells nearest to the reference that flip its side of `threshold`.

    `settings` is cells by dimensions. A flip counts only if the cell's interval and the
    reference's do not overlap, which rules out noise however the two are correlated.
    """
    own = estimates[reference]
    if isnan(own.value):
        return Fragility("reference_failed", nan, [], [])
    value, low, high = np.array([(e.value, e.low, e.high) for e in estimates]).T
    side = np.sign(own.value - threshold)
    crossed = ~np.isnan(value) & (np.sign(value - threshold) != side) & (side != 0)
    flipped = crossed & ((high < own.low) | (low > own.high))
    unclear = np.flatnonzero(crossed & ~flipped).tolist()
    if not flipped.any():
        settled = own.low > threshold or own.high < threshold
        return Fragility("no_flip" if settled else "inconclusive", inf, [], unclear)
    changes = (settings != settings[reference]).sum(axis=1)
    fewest = int(changes[flipped].min())
    nearest = np.flatnonzero(flipped & (changes == fewest)).tolist()
    return Fragility("flips", fewest, nearest, unclear)


def permutation_placebo(
    labels: np.ndarray,
    estimator: Callable[[np.ndarray], float],
    *,
    draws: int = 200,
    level: float = 0.95,
    seed: int = 0,
) -> Placebo:
    """Shuffle the labels over the rows: p = (1 + #{|T_b - m| >= |T - m|}) / (B + 1).

    m is the median of the B shuffled estimates that are not NaN. An estimate that shuffling cannot
    move, such as an overall share, is `degenerate` and has no p.
    Phipson and Smyth (2010), Statistical Applications in Genetics and Molecular Biology 9(1), 39.
    """
    rng = np.random.default_rng(seed)
    value = float(estimator(labels))
    null = np.array([estimator(rng.permutation(labels)) for _ in range(draws)])
    return against_shuffles(value, null, level=level)


def against_shuffles(value: float, null: np.ndarray, *, level: float = 0.95) -> Placebo:
    """The test of `permutation_placebo`, for estimates that have been made already."""
    null = null[np.isfinite(null)]
    if isnan(value) or not len(null):
        return Placebo(value)
    low, median, high = np.quantile(null, [tail(level), 0.5, 1 - tail(level)]).tolist()
    if np.all(np.abs(null - value) <= 1e-12):
        return Placebo(value, nan, low, median, high, degenerate=True)
    extreme = np.sum(np.abs(null - median) >= abs(value - median) - 1e-12)
    return Placebo(value, float((1 + extreme) / (len(null) + 1)), low, median, high)
