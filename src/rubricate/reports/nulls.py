"""Rows for which a run has null. If people left such rows empty, gold cannot correct them."""

import numpy as np
from scipy.special import pdtr

from rubricate.errors import StudyError
from rubricate.reports.target import Target
from rubricate.results.coded import Coded

UNLIKELY = 0.001


def rows_without_value(target: Target, answers: Coded) -> tuple[np.ndarray, list[str]]:
    """Those of the target that lack a number which the texts do not give, and notes on nulls."""
    left_out, notes = np.zeros(len(target), bool), []
    for name, field in target.fields.items():
        nulls = answers.labels(name).is_null().to_numpy()
        if not (answers.fields[name].optional and nulls.any()):
            continue
        found = f"the run has null or no answer for {name} in {nulls.sum():,} rows"
        expected = np.nansum(target.chances[nulls & ~target.known])
        if pdtr(sampled := target.sampled[nulls].sum(), expected) >= UNLIKELY:
            notes += [] if field.counts_null else [f"{found}, which count as unlabelled"]
        elif field.family == "number":
            left_out |= nulls
            notes.append(f"{found}, which are left out")
        else:
            word = "none" if field.level == "multi" else "null"
            raise StudyError(
                f"{found}. About {expected:.0f} of them should be holdout rows with a label, but "
                f"{sampled} are, so the estimate would be biased. Where null is the right answer, "
                f"write {word} in the gold cell."
            )
    return left_out, notes
