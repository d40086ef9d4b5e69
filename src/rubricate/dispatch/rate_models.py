"""Which rate limit would have accepted the calls sent at `times` and rejected those at `hits`."""

from collections.abc import Sequence

import numpy as np

WINDOWS = (2, 3, 5, 10, 15, 20, 30, 60)
PHASES = 100
TOLERANCE = 0.03
JITTER = 0.001  # seconds
RATE_FACTORS = 1.007 ** np.arange(300)  # up to eight times the lowest possible rate


def fit_window(times: np.ndarray, hits: Sequence[float], shut: float) -> tuple[int, int] | None:
    """The calls and seconds of a window that was full at every hit and never overfull.

    `shut` is the longest time for which the server is known to have taken nothing.
    """
    at = np.array(hits)
    before = times.searchsorted(at)
    for seconds in [1] if shut <= 1 else [length for length in WINDOWS if length >= shut]:
        fullest = (np.arange(len(times)) + 1 - times.searchsorted(times - seconds)).max()
        if (before - times.searchsorted(at - seconds)).min() >= fullest * (1 - TOLERANCE):
            return int(fullest), seconds
        # Not a sliding window, but perhaps a fixed one that starts at some unknown moment.
        quotas = []
        for start in times[0] - seconds * np.arange(PHASES) / PHASES:
            edges = np.arange(start, max(times[-1], at[-1]) + 2 * seconds, seconds)
            # A call sent close to an edge may have arrived on either side of it.
            early, late = (times.searchsorted(edges + side * seconds / PHASES) for side in (-1, 1))
            fullest = (early[1:] - late[:-1]).max()
            used = before - early[edges.searchsorted(at, "right") - 1]
            if used.min() >= fullest * (1 - TOLERANCE):
                quotas.append(max(1, int(fullest)))
        if quotas:
            return min(quotas), seconds
    return None


def fit_bucket(times: np.ndarray, hits: Sequence[float]) -> tuple[float, float]:
    """The lowest rate, and the depth, of a token bucket that was empty at the hits."""
    earlier = [hit for hit in hits if hit < hits[-1] - 1] or [hits[0]]
    # If no bucket explains all hits, the limit has moved, and the latest tell most.
    for at in (np.array(hits), np.array([earlier[-1], hits[-1]])):
        before = np.maximum(times.searchsorted(at), 1)
        # All that was accepted between two moments of emptiness must have been refilled.
        lowest = max(1, before[-1] - before[0]) / max(at[-1] - at[0], 0.001)
        fits = [_try_bucket(times, at, before, rate) for rate in lowest * RATE_FACTORS]
        # A deep bucket cannot have overflowed during a pause, so its lowest rate is its rate.
        deep = fits[0][0] <= 0.1 and fits[0][2] > 3 * lowest
        misfit, rate, depth = fits[0] if deep else min(fits)
        if misfit <= 0.1:
            return rate, depth
    return fits[0][1:]


def _try_bucket(
    times: np.ndarray, hits: np.ndarray, before: np.ndarray, rate: float
) -> tuple[float, float, float]:
    """The share of the bucket that would have been left at a hit, the rate and the depth."""
    surplus = np.arange(len(times)) - rate * (times - times[0])
    owed = surplus - np.minimum.accumulate(surplus) + 1
    depth = float(owed.max())
    least = (owed[before - 1] - rate * (hits - times[before - 1])).min()
    misfit = max(0, depth - least - 1) / depth if least > -rate * JITTER else 1
    return round(misfit, 2), float(rate), depth
