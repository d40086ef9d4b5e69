"""Whether one protocol is better than another on the same rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, betainc

from rubricate.stats.intervals import Estimate, beta_shapes, checked_weights, proportion


@dataclass(frozen=True)
class PairedTest:
    """`difference` is a's accuracy minus b's; `p` is two-sided."""

    only_a: int
    only_b: int
    difference: Estimate
    p: float


def mcnemar(only_a: int, only_b: int) -> float:
    """Return the exact p: twice the binomial tail of the rows that only one got right.

    McNemar (1947), Psychometrika 12(2), 153-157.
    """
    return min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5)))


def paired_test(
    a_right: np.ndarray,
    b_right: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    level: float = 0.95,
) -> PairedTest:
    """Compare two columns that say which rows each protocol got right.

    The interval is that of `proportion` for a row's difference, moved from [-1, 1] to [0, 1].
    McNemar's test would compare unweighted accuracies, so under unequal weights p is one minus
    the level at which the interval reaches zero.
    """
    if not len(a_right) or a_right.shape != b_right.shape:
        raise ValueError("Need the same rows, at least one, for both protocols.")
    weights = checked_weights(weights, len(a_right))
    lead = (1.0 + a_right - b_right) / 2
    only_a, only_b = int(np.sum(lead == 1)), int(np.sum(lead == 0))
    mean = proportion(lead, weights=weights, level=level)
    if np.allclose(weights, weights[0]):
        p = mcnemar(only_a, only_b)
    else:
        lower, upper = beta_shapes(lead, weights, np.ones(len(lead)), weights.max())
        p = min(1.0, 2 * float(betainc(*lower, 0.5)), 2 * float(1 - betainc(*upper, 0.5)))
    difference = Estimate(2 * mean.value - 1, 2 * mean.low - 1, 2 * mean.high - 1)
    return PairedTest(only_a, only_b, difference, p)


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust m p-values for the family: the i-th smallest times m - i + 1, kept in order.

    Holm (1979), Scandinavian Journal of Statistics 6(2), 65-70.
    """
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def benjamini_yekutieli(p: np.ndarray) -> np.ndarray:
    """Adjust m dependent p-values for false discoveries: the i-th smallest times (m/i) Σ 1/k.

    Benjamini and Yekutieli (2001), Annals of Statistics 29(4), 1165-1188.
    """
    order, ranks = np.argsort(p), np.arange(1, len(p) + 1)
    scaled = p[order] * len(p) / ranks * np.sum(1 / ranks)
    return np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)[np.argsort(order)]
