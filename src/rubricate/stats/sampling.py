"""How the gold rows were drawn, as weights."""

import numpy as np


def gold_weights(
    has_gold: np.ndarray, probability: np.ndarray | None, known: np.ndarray | None
) -> np.ndarray:
    """Return R/π for each corpus row: how many rows its gold label stands for.

    `known` rows, such as dev rows, stand for themselves alone. Without `probability`, the other
    gold rows are a simple random sample of the rest.
    Horvitz and Thompson (1952), JASA 47(260), 663-685.
    """
    known = np.zeros(len(has_gold), bool) if known is None else known
    if np.any(known & ~has_gold):
        raise ValueError("Need a gold label for every known row.")
    sampled = has_gold & ~known
    weights = known.astype(float)
    if probability is None:
        weights[sampled] = np.sum(~known) / max(int(sampled.sum()), 1)
        return weights
    stated = probability[sampled | (~known & ~np.isnan(probability))]
    if not np.all((stated > 0) & (stated <= 1)):
        raise ValueError(
            "Need 0 < probability <= 1 for every row; only rows without gold may have NaN."
        )
    weights[sampled] = 1 / probability[sampled]
    return weights


def unsampled_share(weights: np.ndarray, rows: float, repeats: np.ndarray | float = 1) -> float:
    """Return the finite-population factor Σw(w - 1)/Σw², with the weights scaled to sum to `rows`.

    For equal weights it is 1 - n/N.
    """
    factor = 1 - np.sum(repeats * weights) ** 2 / (rows * np.sum(repeats * weights**2))
    # Rounding must not give a census an interval.
    return float(factor) if factor > 1e-12 else 0.0
