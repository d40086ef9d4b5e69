"""A model's nulls, where no gold label is null: they pass for rows without a usable label."""

import numpy as np
from scipy.special import pdtr

from rubricate.errors import StudyError
from rubricate.reports.target import Target
from rubricate.results.coded import Coded

UNLIKELY = 0.001


def weigh_nulls(target: Target, answers: Coded) -> None:
    """Note them. That holds only if people labelled such rows, and did not leave them empty."""
    for name, field in target.fields.items():
        nulls = answers.labels(name).is_null().to_numpy()
        if field.counts_null or not answers.fields[name].optional or not nulls.any():
            continue
        found = f"the run has null or no answer for {name} in {nulls.sum():,} rows"
        expected = np.nansum(target.chances[nulls & ~target.known])
        if pdtr(sampled := target.sampled[nulls].sum(), expected) < UNLIKELY:
            remedy = (
                "Where null is the right answer, write null in the gold cell."
                if answers.fields[name].can_count_null
                else f"To estimate {name}, every row needs a value, from the model or from people."
            )
            raise StudyError(
                f"{found}. About {expected:.0f} of them should be holdout rows with a label, but "
                f"{sampled} are, so the estimate would be biased. {remedy}"
            )
        target.notes.append(f"{found}, which count as unlabelled since no gold label is null")
