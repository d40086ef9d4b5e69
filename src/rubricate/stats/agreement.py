"""Agreement between coders or runs: Cohen's kappa, Krippendorff's alpha, pairwise agreement."""

from itertools import combinations
from typing import Literal

import numpy as np

from rubricate.stats.intervals import (
    Estimate,
    checked_weights,
    proportion,
    tail,
    typical_size,
    typical_swap,
)
from rubricate.stats.labels import jaccard, midranks

Metric = Literal["nominal", "ordinal", "interval", "set"]

DRAWS = 4000
BLOCKS = 500
EXACT_SETS = 2000


def cohen_kappa(
    a: np.ndarray,
    b: np.ndarray,
    *,
    distance: Literal["nominal", "linear", "quadratic"] = "nominal",
    keep_missing: bool = False,
    weights: np.ndarray | None = None,
    level: float = 0.95,
    seed: int = 0,
) -> Estimate:
    """Return 1 - observed / chance disagreement of two columns of labels.

    Rows with a missing label are dropped. With `keep_missing`, which scores a model against gold,
    missing is a label of its own, as far from the others as any.
    Cohen (1960), Educational and Psychological Measurement 20(1), 37-46; Cohen (1968),
    Psychological Bulletin 70(4), 213-220.
    """
    weights = checked_weights(weights, len(a))
    if not keep_missing:
        both = (a >= 0) & (b >= 0)
        a, b, weights = a[both], b[both], weights[both]
    if not len(a):
        return Estimate(note="no row has two labels")
    labels, index = np.unique(np.concatenate([a, b]), return_inverse=True)
    a, b = np.split(index, 2)
    of_a, of_b = (np.bincount(side, weights, len(labels)) / weights.sum() for side in (a, b))
    if distance == "nominal":
        observed, chance, miss = a != b, 1 - (of_b[a] + of_a[b]) / 2, 1.0
    else:
        gaps = np.abs(labels[:, None] - labels) ** {"linear": 1.0, "quadratic": 2.0}[distance]
        missing = labels < 0
        gaps[missing[:, None] != missing] = gaps[np.ix_(~missing, ~missing)].max(initial=1)
        observed, chance = gaps[a, b], ((gaps @ of_b)[a] + (gaps @ of_a)[b]) / 2
        miss = of_a @ gaps**2 @ of_b / (of_a @ gaps @ of_b or 1)
    if len(labels) == 1:
        return Estimate(note="only one label occurs")
    return _beyond_chance(weights, observed, chance, miss, level, seed)


def krippendorff_alpha(
    codes: np.ndarray, metric: Metric = "nominal", *, level: float = 0.95, seed: int = 0
) -> Estimate:
    """Return 1 - observed / chance disagreement in a table of rows by coders.

    `nominal` and `ordinal` take labels and `interval` numbers. `set` takes rows by coders by
    categories, and uses the Jaccard distance. Rows with fewer than two codes are dropped.
    Krippendorff (2011), "Computing Krippendorff's alpha-reliability".
    """
    present = coded(codes, metric)
    pairable = present.sum(axis=1) > 1
    codes, present = codes[pairable].astype(float), present[pairable]
    values, size = codes[present], present.sum(axis=1)
    if not len(values):
        return Estimate(note="no row has two codes")
    if np.all(values == values[0]):
        return Estimate(note="only one value occurs")
    if metric == "ordinal":
        codes[present] = values = midranks(values)

    observed = np.zeros(len(codes))
    for i, j in combinations(range(codes.shape[1]), 2):
        gap = distance(codes[:, i], codes[:, j], metric)
        observed += np.where(present[:, i] & present[:, j], gap, 0)
    observed /= size * (size - 1) / 2
    to_others = _mean_distance(values, metric, seed) * len(values) / (len(values) - 1)
    chance = np.bincount(np.nonzero(present)[0], to_others) / size
    miss = 1.0 if metric in ("nominal", "set") else float(typical_swap(values))
    return _beyond_chance(size, observed, chance, miss, level, seed)


def pairwise_agreement(
    codes: np.ndarray, *, weights: np.ndarray | None = None, level: float = 0.95
) -> Estimate:
    """Return the mean share of a row's pairs of coders that agree, Σ m_c(m_c - 1) / m(m - 1).

    Takes labels as rows by coders, and drops rows with fewer than two. For one pair of coders,
    pass their two columns. Fleiss (1971), Psychological Bulletin 76(5), 378-382.
    """
    size = (codes >= 0).sum(axis=1)
    agreeing = np.zeros(len(codes))
    for a, b in combinations(codes.T, 2):
        agreeing += (a == b) & (a >= 0)
    rows = size > 1
    shares = 2 * agreeing[rows] / (size * (size - 1))[rows]
    return proportion(shares, weights=checked_weights(weights, len(codes))[rows], level=level)


def coded(codes: np.ndarray, metric: Metric) -> np.ndarray:
    """Return where a label, number or set is not missing."""
    if metric in ("nominal", "ordinal"):
        return codes >= 0
    if metric not in ("interval", "set"):
        raise ValueError(f"Need metric nominal, ordinal, interval or set; got {metric!r}.")
    return ~np.isnan(codes[..., 0] if metric == "set" else codes)


def distance(a: np.ndarray, b: np.ndarray, metric: Metric) -> np.ndarray:
    """Return inequality for nominal labels, 1 - Jaccard for sets, and otherwise (a - b)²."""
    if metric == "nominal":
        return (a != b).astype(float)
    return 1 - jaccard(a, b) if metric == "set" else (a - b) ** 2.0


def _mean_distance(values: np.ndarray, metric: Metric, seed: int) -> np.ndarray:
    """Return each value's mean distance to all values, without visiting every pair."""
    if metric == "nominal":
        _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
        return 1 - counts[index] / len(values)
    if metric != "set":
        return (values - values.mean()) ** 2 + values.var()
    packed = np.packbits(values.astype(bool), axis=1)
    keys = np.ascontiguousarray(packed).view(f"S{packed.shape[1]}").ravel()
    _, first, index, counts = np.unique(keys, True, True, True)
    sets = others = values[first]
    if len(sets) > EXACT_SETS:
        # All pairs of so many distinct sets would take quadratic time.
        counts = np.random.default_rng(seed).multinomial(EXACT_SETS, counts / len(values))
        others, counts = sets[counts > 0], counts[counts > 0]
    means = []
    for part in np.array_split(sets, len(sets) // 500 + 1):
        shared = part @ others.T
        union = part.sum(axis=1)[:, None] + others.sum(axis=1) - shared
        means.append((union - shared) / np.maximum(union, 1) @ counts / counts.sum())
    return np.concatenate(means)[index]


def _beyond_chance(
    size: np.ndarray,
    observed: np.ndarray,
    chance: np.ndarray,
    miss: float,
    level: float,
    seed: int,
) -> Estimate:
    """Return 1 - mean(observed) / mean(chance) over rows of the given size, with an interval.

    The interval is a Bayesian bootstrap (Rubin 1981, Annals of Statistics 9(1), 130-134). As in
    the exact binomial interval, each limit gets one more row against it: a disagreement of
    distance `miss`, or an agreement on a rare value. So perfect agreement still has a width.
    """
    rng = np.random.default_rng(seed)
    expected = np.average(chance, weights=size)
    value = float(1 - np.average(observed, weights=size) / expected)
    miss = max(miss, float(typical_size(observed.astype(float))))

    # Random blocks of rows vary as the rows do, and keep the cost flat in a long table.
    block = rng.permutation(len(size)) % BLOCKS
    # Chance disagreement is a mean over pairs of rows, so a row moves it twice over.
    parts = (size * observed, size * (2 * chance - expected))
    sums = np.column_stack([np.bincount(block, part) for part in parts])
    seen, possible = (rng.standard_exponential((DRAWS, len(sums))) @ sums).T
    added = size.max() * rng.standard_exponential(DRAWS)
    worse = (seen + added * miss) / (possible + added * max(miss - expected, expected))
    better = seen / (possible + added * (2 * miss - expected))
    low, high = 1 - np.quantile(worse, 1 - tail(level)), 1 - np.quantile(better, tail(level))
    return Estimate(value, float(min(max(low, -1), value)), float(max(min(high, 1), value)))
