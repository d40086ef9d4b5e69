"""The rows that one estimate is about, with their covariates, gold labels and probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.errors import MOST_LISTED, StudyError, listed
from rubricate.reports.design import DRAW, Design, given_counts
from rubricate.results.codes import NUMERIC, encode
from rubricate.results.corpus import Corpus
from rubricate.stats.sampling import adds_up, gold_weights
from rubricate.study.expression import Labels, Values, is_missing
from rubricate.study.gold import Gold
from rubricate.study.labels import categories, with_null
from rubricate.study.model import Estimand, Study
from rubricate.study.schema import AnswerField
from rubricate.study.tables.values import Column
from rubricate.study.variables import Variables, problem


def values_of(field: AnswerField, column: Column) -> Values:
    codes = encode(field, column)
    if field.level in NUMERIC:
        return codes
    labels = Labels(codes, categories(field), field.level == "ordinal")
    return labels.mapped([0, 1]) if field.level == "boolean" else labels


def stacked(first: Values, second: Values) -> Values:
    if isinstance(first, Labels) and isinstance(second, Labels):
        return Labels(np.concatenate([first.codes, second.codes]), first.levels, first.ordered)
    return np.concatenate([first, second])


def gold_fields(variables: Variables, gold: Gold) -> dict[str, AnswerField]:
    """A label that gold uses stays a category, even if the run could not give it."""
    fields = {}
    for name, field in variables.coded.items():
        labels = gold.labels(name)
        used = pc.unique(pc.list_flatten(labels) if field.level == "multi" else labels).to_pylist()
        field = with_null(field) if gold.fields[name].counts_null else field
        fields[name] = field.extended(one for one in gold.fields[name].labels if one in used)
    return fields


@dataclass
class Target:
    corpus: Corpus
    rows: np.ndarray
    """Their positions in the corpus."""
    blank: np.ndarray
    """The positions of the run's blank rows, which are left out."""
    n_incomplete: int
    """Rows left out for lack of a covariate."""
    fields: dict[str, AnswerField]
    covariates: dict[str, Values]
    gold: dict[str, Values]
    """For each of `gold_rows`."""
    gold_rows: np.ndarray
    known: np.ndarray
    sampled: np.ndarray
    chances: np.ndarray
    """By the design. Estimates take `probability`."""
    _is_stated: bool
    notes: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def spread(self, of_gold: np.ndarray) -> np.ndarray:
        """Values of the gold rows, as missing on all others."""
        missing = -1 if of_gold.dtype.kind == "i" else np.nan
        values = np.full((len(self), *of_gold.shape[1:]), missing, of_gold.dtype)
        values[self.gold_rows] = of_gold
        return values

    def data(self, labels: dict[str, Values], rows: np.ndarray | None = None) -> dict[str, Values]:
        """The rows with these labels, followed by the gold rows with theirs."""
        chosen = slice(None) if rows is None else rows
        return {
            name: stacked(values[chosen], values[self.gold_rows])
            for name, values in self.covariates.items()
        } | {name: stacked(values, self.gold[name]) for name, values in labels.items()}

    def probability(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The chances of being sampled, for an estimate over these rows alone."""
        chances, free = self.chances[rows].copy(), ~self.known[rows]
        if not self._is_stated:
            chances[free] = given_counts(chances[free], self.sampled[rows][free])
        return chances


@dataclass
class Evidence:
    """What all estimates of a study share."""

    study: Study
    corpus: Corpus
    gold: Gold
    design: Design

    def target(self, estimand: Estimand, variables: Variables, selected: np.ndarray) -> Target:
        """`selected` are the positions of the run's rows."""
        corpus, design, notes = self.corpus, self.design, list(self.design.notes)
        blank = corpus.blank[selected]
        covariates = {name: corpus.values(name) for name in variables.covariates}
        complete = np.ones(len(corpus), bool)
        for values in covariates.values():
            complete &= ~is_missing(values)
        rows = selected[~blank & complete[selected]]
        if incomplete := int(np.sum(~blank)) - len(rows):
            notes.append(f"{incomplete:,} rows lack a covariate, and are left out")

        fields = gold_fields(variables, self.gold)
        labels = {name: values_of(field, self.gold.labels(name)) for name, field in fields.items()}
        place = np.full(len(corpus), -1)
        place[rows] = np.arange(len(rows))
        at = place[design.positions]
        used = (at >= 0) & ~np.any([is_missing(values) for values in labels.values()], axis=0)
        known, sampled = np.zeros((2, len(rows)), bool)
        known[at[used & ~design.sampled]] = sampled[at[used & design.sampled]] = True
        probability = design.probability[rows]
        self._refuse_gaps(estimand, list(fields), rows, known, sampled, notes)
        if lost := int(np.sum((at >= 0) & design.sampled & ~used)):
            probability *= sampled.sum() / (sampled.sum() + lost)
            notes.append(f"{lost:,} holdout rows lack a settled label, and count as not drawn")
        probability[known] = 1
        stated = design.kind == "probability_column"
        if stated and not adds_up(weights := gold_weights(known | sampled, probability, known)):
            message = (
                f"by their probabilities, the gold rows stand for {weights.sum():,.0f} rows, but "
                f'estimate "{estimand.name}" has {len(rows):,}. Give each row its chance of being '
                "in the gold set, and 1 if it was picked by hand."
            )
            raise StudyError(self.study.document.problem(("gold", "probability_column"), message))
        return Target(
            corpus,
            rows,
            selected[blank],
            incomplete,
            fields,
            {name: values[rows] for name, values in covariates.items()},
            {name: values[used] for name, values in labels.items()},
            at[used],
            known,
            sampled,
            probability,
            stated,
            notes,
        )

    def _refuse_gaps(
        self,
        estimand: Estimand,
        fields: Sequence[str],
        rows: np.ndarray,
        known: np.ndarray,
        sampled: np.ndarray,
        notes: list[str],
    ) -> None:
        draw, unseen = f"{DRAW}{self.study.config_flag}", self.design.probability[rows] <= 0
        if not len(rows):
            message = "no row is left to estimate from: all are blank, or lack a covariate."
        elif not sampled.any() and not known.all():
            message = (
                f"no row of the run is a sampled holdout row with a label for {listed(fields)}"
                + "".join(f"; {note}" for note in notes)
                + f". Code a sample and list its sheet in gold.path. To draw one: {draw}"
            )
        elif (lacking := rows[unseen & ~known]).size:
            ids = self.corpus.ids.take(pa.array(lacking[:MOST_LISTED])).to_pylist()
            message = (
                f"{len(lacking):,} rows had no chance of being drawn, so the sample says nothing "
                f"about them: {listed(ids, len(lacking))}. If they were gold rows, put their "
                f"labels back. If they are new, draw and code another sample: {draw}"
            )
        else:
            return
        raise StudyError(problem(self.study, estimand, message))
