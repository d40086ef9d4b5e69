"""Which rate limit would have accepted the calls sent at `times` and rejected those at `hits`."""

from collections.abc import Sequence

import numpy as np

WINDOWS = (2, 3, 5, 10, 15, 20, 30, 60)
PHASES = 100
TOLERANCE = 0.03
RATE_FACTORS = 1.005 ** np.arange(280)  # up to four times the lowest possible rate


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
            counts = times.searchsorted(edges)
            fullest = np.diff(counts).max()
            used = before - counts[edges.searchsorted(at, "right") - 1]
            if used.min() >= fullest * (1 - TOLERANCE):
                quotas.append(int(used.min()))
        if quotas:
            return min(quotas), seconds
    return None


def fit_bucket(times: np.ndarray, hits: Sequence[float]) -> tuple[float, float]:
    """The lowest rate, and the depth, of a token bucket that was empty at the last two hits."""
    at = np.array(hits[-2:])
    before = np.maximum(times.searchsorted(at), 1)
    # All that was accepted between two moments of emptiness must have been refilled.
    lowest = max(1, before[1] - before[0]) / max(at[1] - at[0], 0.001)
    fits = []
    for rate in lowest * RATE_FACTORS:
        surplus = np.arange(len(times)) - rate * (times - times[0])
        owed = surplus - np.minimum.accumulate(surplus) + 1
        depth = owed.max()
        owed_at_hits = owed[before - 1] - rate * (at - times[before - 1])
        misfit = max(0, depth - owed_at_hits.min() - 1) / depth
        fits.append((round(misfit, 2), float(rate), float(depth)))
    _, rate, depth = best if (best := min(fits))[0] <= 0.1 else fits[0]
    return rate, depth
