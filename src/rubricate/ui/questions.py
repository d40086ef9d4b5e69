"""What a person is asked about a row, and how the answer stands in a cell."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from rubricate.errors import StudyError
from rubricate.study.codebook import EXPLANATIONS, Category, Codebook, Variable, read_codebook
from rubricate.study.labels import NULL_MEANS, gold_vocabulary, spelling
from rubricate.study.model import Study
from rubricate.study.schema import NULL, AnswerField
from rubricate.study.tables import LINE, Source

Answer = str | list[str] | None
"""As the page has it: a label's spelling, several, or typed text."""


@dataclass
class Question:
    field: AnswerField
    variable: Variable

    @property
    def choices(self) -> list[Category]:
        labels = (True, False) if self.field.level == "boolean" else self.field.labels
        described = {category.label: category for category in self.variable.categories}
        spelled = self.variable.labels or map(spelling, labels)
        choices = [described.get(label) or Category(label=label) for label in spelled]
        return choices + [Category(label=NULL, definition=NULL_MEANS)] * self.field.can_count_null

    def cell(self, answer: Answer) -> str | None:
        """Refuses what the gold set would."""
        name, level = self.field.name, self.field.level
        if answer is None or (isinstance(answer, str) and not answer.strip()):
            return None
        if isinstance(answer, list) != (level == "multi"):
            raise StudyError(f"The type of {name} has changed. Reload the page.")
        labels = [choice.label for choice in self.choices]
        for label in answer if isinstance(answer, list) else [answer]:
            if labels and label not in labels:
                raise StudyError(f'"{label}" is not a label of {name}. Reload the page.')
        if isinstance(answer, list):
            return json.dumps(answer, ensure_ascii=False)
        return self._number(answer) if level in ("integer", "number") else answer.strip()

    def _number(self, typed: str) -> str:
        bounds, whole = self.variable.bounds, self.field.level == "integer"
        try:
            number = float(typed)
        except ValueError:
            number = math.nan
        fits = bounds.get("minimum", -(2**53)) <= number <= bounds.get("maximum", 2**53)
        if not fits or (whole and not number.is_integer()):
            limits = "".join(f", {name} {bound}" for name, bound in bounds.items())
            raise StudyError(f"{self.field.name} takes a {'whole ' * whole}number{limits}.")
        return spelling(number)

    def answers(self, cells: pa.ChunkedArray, path: Path) -> list[Answer]:
        """None for a blank, and for a label that the codebook no longer has."""
        vocabulary = gold_vocabulary(self.field)
        table = pa.table({"cells": cells, LINE: np.arange(len(cells)) + 2})
        values = vocabulary.counted_values(vocabulary.read(table, "cells", Source(path)))
        return spelled(values)


def spelled(values: pa.Array | pa.ChunkedArray) -> list[Answer]:
    return [
        [*map(spelling, value)]
        if isinstance(value, list)
        else value
        if value is None
        else spelling(value)
        for value in values.to_pylist()
    ]


def codebook_of(study: Study) -> Codebook | None:
    if study.config.codebook:
        return read_codebook(study.folder / study.config.codebook)
    return next((one.codebook for one in study.protocols.values() if one.codebook), None)


def questions_of(study: Study) -> dict[str, Question]:
    codebook = codebook_of(study)
    variables = codebook.variables if codebook else {}
    return {
        name: Question(field, variables.get(name) or Variable.model_construct())
        for name, field in study.fields.items()
        if field.level != "nested" and (name in variables or name not in EXPLANATIONS)
    }
