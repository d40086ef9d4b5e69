"""How many gold rows to code, and from which strata. Widths are full widths, from 0 to 1."""

from bisect import bisect_left
from collections.abc import Callable
from math import sqrt

import numpy as np
from scipy.special import bdtr, bdtrc

from rubricate.stats.intervals import exact_interval, tail
from rubricate.stats.shares import Stratum, stratified_limits

LARGEST_SAMPLE = 10_000_000


def accuracy_width(n: int, *, accuracy: float = 0.85, level: float = 0.95) -> float:
    """Return the mean width of the exact interval over Binomial(n, accuracy)."""
    _check_shares(accuracy=accuracy)
    reach = 6 * sqrt(n * accuracy * (1 - accuracy)) + 6
    hits = np.arange(max(0, int(n * accuracy - reach)), min(n, int(n * accuracy + reach)) + 1)
    chances = np.diff(bdtr(hits, n, accuracy), prepend=0)
    low, high = np.array([exact_interval(x, n, level=level) for x in hits.tolist()]).T
    return float(chances @ (high - low))


def size_for_accuracy(width: float, *, accuracy: float = 0.85, level: float = 0.95) -> int:
    """Return the fewest scored rows that give accuracy an interval of this mean width."""
    _check_shares(width=width)
    return _smallest(lambda n: accuracy_width(n, accuracy=accuracy, level=level) <= width)


def size_to_see(share: float, rows: int = 10, *, chance: float = 0.95) -> int:
    """Return the smallest simple random sample likely to hold `rows` rows of a rare category."""
    _check_shares(share=share)
    tail(chance)
    return _smallest(lambda n: bdtrc(rows - 1, n, share) >= chance, first=rows)


def allocate(sizes: np.ndarray, n: int) -> np.ndarray:
    """Share n rows among strata by the square root of their sizes, so that rare ones are seen.

    Each stratum that has rows gets at least one and at most all; a row's probability is then its
    stratum's allocation over its size. Bankier (1988), The American Statistician 42(3), 174-177.
    """
    taken = (sizes > 0).astype(int)
    if not taken.sum() <= n <= sizes.sum():
        raise ValueError(f"Need between {taken.sum()} and {sizes.sum()} rows; got {n}.")
    while left := n - taken.sum():
        claims = np.sqrt(sizes) * (taken < sizes)
        quota = left * claims / claims.sum()
        more = np.floor(quota).astype(int)
        more[np.argsort(more - quota, kind="stable")[: left - more.sum()]] += 1
        taken = np.minimum(taken + more, sizes)
    return taken


def share_widths(
    counts: np.ndarray,
    n: int,
    *,
    unlabelled: int = 0,
    stratified: bool = False,
    accuracy: float = 0.85,
    level: float = 0.95,
) -> np.ndarray:
    """Return the width of each corrected share, if a sample of n rows turns out as expected.

    `counts` are the rows to which the model gave each label, and `unlabelled` the rest. A label is
    taken to be right with probability `accuracy`, and wrong ones to fall on the other categories
    by their size. A `stratified` sample follows `allocate`.
    """
    _check_shares(accuracy=accuracy)
    sizes = np.append(counts, unlabelled)
    if not 1 <= n <= sizes.sum():
        raise ValueError(f"Need between 1 and {sizes.sum()} rows; got {n}.")
    drawn = allocate(sizes, n) if stratified else n * sizes / sizes.sum()
    right = np.eye(len(sizes), len(counts))
    wrong = (1 - right) * (counts + 1)
    wrong /= np.maximum(wrong.sum(axis=1, keepdims=True), 1)
    rates = accuracy * right + (1 - accuracy * right.sum(axis=1, keepdims=True)) * wrong

    def expected(labels: np.ndarray, category: int) -> Stratum:
        labels = labels & (sizes > 0)
        weights, rate = sizes[labels] / drawn[labels], rates[labels, category]
        hits = np.repeat([1.0, 0.0], len(weights))
        repeats = np.tile(drawn[labels], 2) * np.append(rate, 1 - rate)
        heaviest = weights.max(initial=0)
        return Stratum(sizes[labels].sum(), hits, np.tile(weights, 2), heaviest, repeats)

    limits = [
        stratified_limits([expected(own, category), expected(~own, category)], level)
        for category, own in enumerate(right.T == 1)
    ]
    return np.ptp(np.clip(np.array(limits) / sizes.sum(), 0, 1), axis=1)


def size_for_shares(
    counts: np.ndarray,
    width: float | np.ndarray,
    *,
    unlabelled: int = 0,
    stratified: bool = False,
    accuracy: float = 0.85,
    level: float = 0.95,
) -> int:
    """Return the fewest gold rows whose `share_widths` are within `width`.

    Give one width per category to ask more of a rare one.
    """
    _check_shares(width=width)

    def enough(n: int) -> bool:
        widths = share_widths(
            counts, n, unlabelled=unlabelled, stratified=stratified, accuracy=accuracy, level=level
        )
        return bool(np.all(widths <= width))

    strata = int(np.count_nonzero(counts)) + (unlabelled > 0)
    return _smallest(enough, first=strata, last=int(counts.sum()) + unlabelled)


def _smallest(enough: Callable[[int], bool], first: int = 1, last: int = LARGEST_SAMPLE) -> int:
    top = first
    while not enough(top):
        if top >= last:
            raise ValueError(f"No sample of up to {last:,} rows is enough.")
        first, top = top + 1, min(2 * top, last)
    return first + bisect_left(range(first, top), True, key=enough)


def _check_shares(**shares: float | np.ndarray) -> None:
    for name, share in shares.items():
        if not np.all((share > 0) & (share <= 1)):
            raise ValueError(f"Need 0 < {name} <= 1; got {share}.")
