"""Agreement between coders or runs on one field, as rows of tables."""

from dataclasses import dataclass
from itertools import combinations
from math import nan

import numpy as np

from rubricate.reports.scoring import METRICS, Row, with_interval
from rubricate.results.codes import NUMERIC
from rubricate.stats.agreement import cohen_kappa, krippendorff_alpha
from rubricate.stats.intervals import Estimate, proportion
from rubricate.stats.labels import jaccard
from rubricate.stats.scores import within
from rubricate.study.schema import AnswerField


@dataclass(frozen=True)
class Side:
    """One coder's or run's codes. A row that it `answered` with null has a label of its own."""

    codes: np.ndarray
    answered: np.ndarray


@dataclass(frozen=True)
class Judge:
    field: AnswerField
    tolerance: float = 0

    def same(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if a.dtype.kind == "i":
            return a == b
        equal = within(a, b, self.tolerance * (a.ndim == 1)) | (np.isnan(a) & np.isnan(b))
        return equal.all(axis=1) if a.ndim > 1 else equal

    def pair(self, first: Side, second: Side) -> Row:
        """Over the rows that both answered."""
        both = first.answered & second.answered
        a, b, level = first.codes[both], second.codes[both], self.field.level
        row: Row = {"n_compared": len(a)}
        row |= with_interval("percent_agreement", proportion(self.same(a, b)), "agreement")
        row |= with_interval("cohens_kappa", self._kappa(a, b), "kappa")
        if level == "ordinal":
            row |= with_interval("linear_kappa", cohen_kappa(a, b, distance="linear"))
            row |= with_interval("quadratic_kappa", cohen_kappa(a, b, distance="quadratic"))
        elif level == "multi":
            row["mean_jaccard"] = _mean(jaccard(a, b))
        elif level in NUMERIC:
            row |= {"tolerance": self.tolerance, "mean_absolute_difference": _mean(np.abs(a - b))}
        return row

    def group(self, sides: list[Side]) -> Row:
        """Over the rows that at least two answered."""
        pairs, agreeing = np.zeros((2, len(sides[0].codes)))
        for a, b in combinations(sides, 2):
            both = a.answered & b.answered
            pairs += both
            agreeing += both & self.same(a.codes, b.codes)
        shares = agreeing[pairs > 0] / pairs[pairs > 0]
        metric = METRICS.get(self.field.level, "nominal")
        # Null is one more nominal label. At other levels it has no distance, and is left out.
        codes = np.stack([side.codes + (metric == "nominal") for side in sides], axis=1)
        codes[~np.column_stack([s.answered for s in sides])] = (
            -1 if codes.dtype.kind == "i" else nan
        )
        return {
            "n_compared": len(shares),
            **with_interval("percent_agreement", proportion(shares), "agreement"),
            **with_interval("krippendorff_alpha", krippendorff_alpha(codes, metric), "alpha"),
            "unanimous": int(np.sum(shares == 1)),
        }

    def _kappa(self, a: np.ndarray, b: np.ndarray) -> Estimate:
        if self.field.level in NUMERIC:
            return Estimate()
        if self.field.level == "multi" and len(a):
            sets = np.nan_to_num(np.vstack([a, b]), nan=2).astype(np.uint8)
            keys = sets.view(f"V{sets.shape[1]}").ravel()
            a, b = np.split(np.unique(keys, return_inverse=True)[1], 2)
        return cohen_kappa(a, b, keep_missing=True)


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else nan
