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


def holdout_probability(probability: np.ndarray, share: float) -> np.ndarray:
    """Return a row's chance of being in the holdout, given that it is not a known row.

    For a sample drawn with `probability` π and then split at random, a `share` s going to the
    holdout and the rest being known, that is πs / (1 - π(1 - s)).
    """
    return probability * share / (probability * share + (1 - probability))


def adds_up(weights: np.ndarray) -> bool:
    """Return whether the gold rows stand for as many rows as there are, within sampling noise.

    Σ R/π has mean N and variance Σ w(w - 1); six standard errors off is no accident.
    """
    noise = weights @ (weights - 1)
    return not noise or bool((weights.sum() - len(weights)) ** 2 <= 36 * noise)


def unsampled_share(weights: np.ndarray, rows: float, repeats: np.ndarray | float = 1) -> float:
    """Return the finite-population factor Σw(w - 1)/Σw², with the weights scaled to sum to `rows`.

    For equal weights it is 1 - n/N.
    """
    factor = 1 - np.sum(repeats * weights) ** 2 / (rows * np.sum(repeats * weights**2))
    # Rounding must not give a census an interval.
    return float(factor) if factor > 1e-12 else 0.0
