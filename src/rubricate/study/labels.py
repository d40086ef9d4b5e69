"""Columns of labels that people typed or other tools wrote, read as a field's values."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.errors import listed
from rubricate.study.codebook import fold
from rubricate.study.schema import NULL, AnswerField
from rubricate.study.tables import LINE, Source, as_numbers, as_text
from rubricate.study.tables.columns import folded
from rubricate.study.tables.numbers import whole_array
from rubricate.study.tables.values import Column, blanked, to_array

BLANK, UNKNOWN = -1, -2
# What R and Excel write into an empty cell.
PLACEHOLDERS = ("NA", "#N/A")
NULL_MEANS = "The text does not say."
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1"], True)
BOOLEANS |= dict.fromkeys(["false", "f", "no", "n", "0"], False)


def spelling(label: Any) -> str:
    return label if isinstance(label, str) else str(as_text(to_array([label]))[0])


def matcher(spellings: dict[str, Any]) -> Callable[[str], Any]:
    """A function from a cell to the one value that it spells. It raises KeyError otherwise."""
    forms: list[Callable[[str], str]] = [str, folded, _as_spreadsheets_keep_it]
    tables: list[dict[str, set[Any]]] = [{} for _ in forms]
    for form, table in zip(forms, tables, strict=True):
        for text, value in spellings.items():
            table.setdefault(form(text), set()).add(value)

    def match(text: str) -> Any:
        for form, table in zip(forms, tables, strict=True):
            if len(found := table.get(form(text), ())) == 1:
                return next(iter(found))
        raise KeyError(text)

    return match


def _as_spreadsheets_keep_it(text: str) -> str:
    """007 becomes 7, a column with gaps turns 1 into 1.0, and our CSV files guard a minus."""
    text = folded(text).removeprefix("'")
    number = re.fullmatch(r"\+?0*(-?\d+?)([.,]0+)?", text)
    return number[1] if number else text


def label_matcher(answer: AnswerField) -> Callable[[str], Any]:
    if answer.level == "boolean":
        return matcher(BOOLEANS)
    return matcher({spelling(label): label for label in answer.labels})


def categories(field: AnswerField) -> tuple[Any, ...]:
    return (False, True) if field.level == "boolean" else field.labels


def with_null(answer: AnswerField) -> AnswerField:
    """The field with null as its last category, which leaves it without an order."""
    spelled = dict.fromkeys([*map(spelling, categories(answer)), NULL])
    return AnswerField(answer.name, "nominal", tuple(spelled), counts_null=True)


def spell_nulls(column: Column, answered: np.ndarray) -> Column:
    """The column as text, in which only a row without an answer is empty."""
    return pc.if_else(answered, as_text(column).fill_null(NULL), None)


@dataclass
class Vocabulary:
    """The values of one field that have been met, so that a column is an array of positions."""

    answer: AnswerField
    positions: dict[Any, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._match = label_matcher(self.answer)

    def read(self, table: pa.Table, column: str, source: Source) -> np.ndarray:
        """Each cell's position among the values, `BLANK` or `UNKNOWN`."""
        cells = whole_array(table[column])
        nulls = self._says_null(cells)
        if not nulls.any():
            return self._codes(cells, table, column, source)
        codes = self._codes(blanked(cells, pa.array(nulls)), table, column, source)
        return np.where(nulls, self.positions.setdefault(None, len(self.positions)), codes)

    def _says_null(self, cells: pa.Array) -> np.ndarray:
        if not self.answer.spells_null or cells.type != pa.string():
            return np.zeros(len(cells), bool)
        said = pc.equal(pc.ascii_lower(pc.utf8_trim_whitespace(cells)), NULL)
        return said.fill_null(False).to_numpy(zero_copy_only=False)

    def _codes(self, cells: pa.Array, table: pa.Table, column: str, source: Source) -> np.ndarray:
        if self.answer.level in ("integer", "number"):
            if cells.type == pa.string():
                cells = blanked(cells, pc.is_in(cells, pa.array(PLACEHOLDERS)))
            cells = as_numbers(cells, source, table[LINE].to_numpy(), column)
        else:
            cells = as_text(cells)
        distinct = cells.dictionary_encode()
        codes = np.array([*map(self._code, distinct.dictionary.to_pylist()), BLANK])
        return codes[distinct.indices.fill_null(-1).to_numpy()]

    def values(self, codes: np.ndarray) -> pa.Array:
        """Positions as a typed column, null where there is no value."""
        met = [list(value) if isinstance(value, tuple) else value for value in self.positions]
        return pa.array(met, self._type()).take(pa.array(codes, mask=codes < 0))

    @property
    def counted(self) -> AnswerField:
        """The field as it is measured, which null joins once a cell has said it."""
        return with_null(self.answer) if None in self.positions else self.answer

    def counted_values(self, codes: np.ndarray) -> pa.Array:
        values = self.values(codes)
        return spell_nulls(values, codes >= 0) if None in self.positions else values

    def complaint(self, cells: Column, row: int) -> str:
        """Why a cell is `UNKNOWN`."""
        level, labels = self.answer.level, listed(self.answer.labels)
        expected = {
            "boolean": "true or false",
            "integer": "a whole number",
            "nested": "JSON",
            "multi": f"a list of labels of {self.answer.name} ({labels}), with ; between them",
        }.get(level, f"a label of {self.answer.name} ({labels})")
        return f'is "{str(as_text(cells.slice(row, 1))[0])[:80]}", which is not {expected}.'

    def _type(self) -> pa.DataType:
        level = self.answer.level
        if self.answer.labels:
            label = to_array(self.answer.labels).type
            return pa.list_(label) if level == "multi" else label
        types = {"boolean": pa.bool_(), "integer": pa.int64(), "number": pa.float64()}
        return types.get(level, pa.string())

    def _code(self, cell: Any) -> int:
        if isinstance(cell, str) and not cell.strip():
            return BLANK
        try:
            value = self._value(cell)
        except (KeyError, ValueError):
            return BLANK if cell in PLACEHOLDERS else UNKNOWN
        return self.positions.setdefault(value, len(self.positions))

    def _value(self, cell: Any) -> Any:
        match self.answer.level:
            case "number":
                return cell
            case "integer" if cell.is_integer() and abs(cell) < 2**63:
                return int(cell)
            case "text":
                # Our own CSV files put an apostrophe before what looks like a formula.
                return re.sub("^'(?=[-=+@])", "", cell.strip())
            case "nested":
                return json.dumps(json.loads(cell), sort_keys=True, ensure_ascii=False)
            case "multi":
                chosen = self._several(cell.strip())
                return tuple(label for label in self.answer.labels if label in chosen)
            case "integer":
                raise ValueError(cell)
        return self._match(cell)

    def _several(self, text: str) -> list[Any]:
        # Nothing splits the first way, since a label may hold a comma.
        for separator in ("(?!)", "[;|\n]", "[;|,\n]"):
            for inner, around in ((text, " "), (text.removeprefix("[").removesuffix("]"), " '\"")):
                parts = (part.strip(around) for part in re.split(separator, inner))
                try:
                    return [self._match(part) for part in parts if part]
                except KeyError:
                    continue
        if fold(text) == "none":
            return []
        items = json.loads(text)
        if not isinstance(items, list):
            raise ValueError(text)
        return [self._match(spelling(item)) for item in items]


def gold_vocabulary(answer: AnswerField) -> Vocabulary:
    """People may answer null only where it can be scored as a category."""
    return Vocabulary(replace(answer, optional=answer.can_count_null))
