"""The alternative annotator test: may the model stand in for a human coder?

Calderon, Reichart and Dror (2025), "The alternative annotator test for LLM-as-a-judge".
"""

from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
from scipy.special import stdtr

from rubricate.stats.agreement import Metric, coded, distance
from rubricate.stats.labels import midranks
from rubricate.stats.paired import benjamini_yekutieli

MIN_ROWS = 30


@dataclass(frozen=True)
class AnnotatorTest:
    """The arrays have one entry per human; one who shares no row with another has NaN."""

    passed: bool
    winning_rate: float
    advantage_probability: float
    n: np.ndarray
    advantage: np.ndarray
    p: np.ndarray
    p_adjusted: np.ndarray
    note: str


def alternative_annotator_test(
    model: np.ndarray,
    humans: np.ndarray,
    metric: Metric = "nominal",
    *,
    epsilon: float = 0.2,
    q: float = 0.05,
) -> AnnotatorTest:
    """Leave out each human in turn, and see whether they or the model lie closer to the others.

    `humans` is rows by coders, as for `krippendorff_alpha`. A row without the model's answer is
    the human's win. The model is allowed to trail by `epsilon`: 0.2 against experts, 0.15
    against skilled coders, 0.1 against crowd workers. It passes if, at false discovery rate `q`,
    it trails at least half of the humans by less than that.
    """
    present, answered = coded(humans, metric), coded(model, metric)
    count = humans.shape[1]
    n, advantage, p = np.zeros(count, int), np.full(count, nan), np.full(count, nan)
    for human in range(count):
        others = present & (np.arange(count) != human)
        rows = present[:, human] & others.any(axis=1)
        if not rows.any():
            continue
        of_model, of_human = (
            np.sum(distance(own[:, None], humans, metric), axis=1, where=others)[rows]
            for own in (model, humans[:, human])
        )
        of_model[~answered[rows]] = np.inf
        tied = np.isclose(of_model, of_human, rtol=1e-9, atol=0)
        lead = np.where(tied, 0, np.sign(of_model - of_human))
        n[human], advantage[human] = len(lead), np.mean(lead <= 0)
        p[human] = (_t_test if len(lead) >= MIN_ROWS else _signed_rank_test)(lead - epsilon)

    tested, adjusted = n > 0, np.full(count, nan)
    if not tested.any():
        return AnnotatorTest(False, nan, nan, n, advantage, p, adjusted, "no row has two humans")
    adjusted[tested] = benjamini_yekutieli(p[tested])
    rate = float(np.mean(adjusted[tested] <= q))
    weak = tested.sum() < 3 or n.min() < MIN_ROWS
    note = f"the test is meant for three or more humans with {MIN_ROWS} rows each" if weak else ""
    probability = float(advantage[tested].mean())
    return AnnotatorTest(rate >= 0.5, rate, probability, n, advantage, p, adjusted, note)


def _t_test(values: np.ndarray) -> float:
    """Return the one-sided p for a mean below zero."""
    if not np.ptp(values):
        return float(values[0] >= 0)
    t = values.mean() / values.std(ddof=1) * sqrt(len(values))
    return float(stdtr(len(values) - 1, t))


def _signed_rank_test(values: np.ndarray) -> float:
    """Return Wilcoxon's one-sided p for values below zero, exact under ties."""
    values = values[values != 0]
    doubled = np.rint(2 * midranks(np.abs(values))).astype(int)
    chances = np.ones(1)
    for rank in doubled:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return float(chances[: doubled[values > 0].sum() + 1].sum())
