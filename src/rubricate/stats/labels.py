"""Small operations on labels, sets and ranks that several statistics share."""

from dataclasses import dataclass

import numpy as np

from rubricate.stats.intervals import ratio

MISSING = -1


@dataclass(frozen=True)
class Majority:
    """Per row: the most frequent label (missing on a tie), and how the codes fell."""

    label: np.ndarray
    votes: np.ndarray
    present: np.ndarray
    distinct: np.ndarray
    tied: np.ndarray


def majority(codes: np.ndarray) -> Majority:
    """Count the votes in a table of rows by coders, or rows by replicates."""
    ordered = np.sort(codes, axis=1)
    first = np.diff(ordered, axis=1, prepend=MISSING) != 0
    votes = np.column_stack([(ordered == code[:, None]).sum(axis=1) for code in ordered.T]) * first
    top = votes.max(axis=1)
    tied = (first & (votes == top[:, None])).sum(axis=1) > 1
    winner = ordered[np.arange(len(codes)), votes.argmax(axis=1)]
    label = np.where(tied, MISSING, winner)
    return Majority(label, top, (codes >= 0).sum(axis=1), first.sum(axis=1), tied)


def jaccard(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return |a ∩ b| / |a ∪ b| along the last axis: 1 for two empty sets, NaN for a missing one."""
    union = np.maximum(a, b).sum(axis=-1)
    return np.where(union == 0, 1.0, ratio(np.minimum(a, b).sum(axis=-1), union))


def midranks(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return ranks from 1, with ties sharing their mean rank."""
    _, index = np.unique(values, return_inverse=True)
    counts = np.bincount(index, weights)
    return (np.cumsum(counts) - (counts - 1) / 2)[index]


def check_labels(model: np.ndarray, gold: np.ndarray, categories: int) -> None:
    """Refuse two columns that do not line up, or that hold a label outside the codebook."""
    if model.shape != gold.shape:
        raise ValueError(f"Need one gold entry per row; got {model.shape} and {gold.shape}.")
    for labels in (model, gold):
        if labels.dtype.kind != "i" or np.any((labels < MISSING) | (labels >= categories)):
            raise ValueError(f"Need labels as signed integers from -1 to {categories - 1}.")
