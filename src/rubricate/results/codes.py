"""Typed columns of labels as the arrays that the statistics take."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.study.codebook import fold
from rubricate.study.labels import categories, label_matcher, spelling
from rubricate.study.schema import AnswerField
from rubricate.study.tables import as_text
from rubricate.study.tables.numbers import whole_array
from rubricate.study.tables.values import Column

NUMERIC = ("integer", "number")
OPEN = ("text", "nested")


def encode(field: AnswerField, column: Column) -> np.ndarray:
    """Floats for numbers, rows by categories for `multi`, and else positions in `categories`.

    Missing is NaN or -1, as is a label that the field lacks. Text needs `encode_all`.
    """
    array = whole_array(column)
    if field.level in NUMERIC:
        return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if field.level != "multi":
        return _positions(field, array)
    sets = np.zeros((len(array), len(field.labels)))
    rows, chosen = pc.list_parent_indices(array).to_numpy(), _positions(field, array.flatten())
    sets[rows[chosen >= 0], chosen[chosen >= 0]] = 1
    sets[array.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return sets


def encode_all(field: AnswerField, columns: list[Column]) -> list[np.ndarray]:
    """`encode` for several columns. Texts that are equal, letter case aside, get one number."""
    if field.level not in OPEN:
        return [encode(field, column) for column in columns]
    numbers: dict[str, int] = {}
    form = fold if field.level == "text" else _sorted_json
    encoded = []
    for column in columns:
        distinct = as_text(whole_array(column)).dictionary_encode()
        texts = distinct.dictionary.to_pylist()
        codes = [numbers.setdefault(form(text), len(numbers)) for text in texts]
        encoded.append(np.array([*codes, -1])[distinct.indices.fill_null(-1).to_numpy()])
    return encoded


def _sorted_json(text: str) -> str:
    """The order of keys, and of a list's items, makes no difference."""
    try:
        value = json.loads(text)
    except ValueError:
        return text
    items = value if isinstance(value, list) else [value]
    return "\n".join(sorted(json.dumps(item, sort_keys=True) for item in items))


def _positions(field: AnswerField, array: pa.Array) -> np.ndarray:
    match, labels = label_matcher(field), categories(field)

    def position(value: Any) -> int:
        try:
            return labels.index(match(spelling(value)))
        except KeyError:
            return -1

    distinct = as_text(array).dictionary_encode()
    positions = np.array([*map(position, distinct.dictionary.to_pylist()), -1])
    return positions[distinct.indices.fill_null(-1).to_numpy()]
