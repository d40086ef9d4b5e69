"""Typed values as the text that a person would type for them."""

import datetime as dt
from collections.abc import Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.Array | pa.ChunkedArray

EXACT_INTEGERS = 2**53
JSON = msgspec.json.Encoder(
    enc_hook=lambda value: (
        value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
    ),
    decimal_format="number",
)


def as_text(array: Column) -> Column:
    """The same text for a value whichever format held it. Empty text and NaN become null."""
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array([as_text(chunk) for chunk in array.chunks], pa.string())
    kind = array.type
    if pa.types.is_dictionary(kind):
        return as_text(array.dictionary).take(array.indices)
    if pa.types.is_floating(kind):
        return floats_as_text(array)
    if pa.types.is_timestamp(kind):
        return timestamps_as_text(array)
    if pa.types.is_decimal(kind) or pa.types.is_time(kind):
        return without_trailing_zeros(array.cast(pa.string()))
    if pa.types.is_nested(kind):
        values = array.to_pylist(maps_as_pydicts="lossy")
        return pa.array([None if v is None else JSON.encode(v) for v in values], pa.string())
    if pa.types.is_duration(kind) or isinstance(kind, pa.BaseExtensionType):
        return pa.array([None if v is None else str(v) for v in array.to_pylist()], pa.string())
    try:
        text = array.cast(pa.string())
    except pa.ArrowInvalid:  # bytes that are not text
        return pa.array([None if v is None else v.hex() for v in array.to_pylist()], pa.string())
    return blanked(text, pc.equal(pc.binary_length(text), 0))


def blanked(array: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, None, array) if mask.true_count else array


def floats_as_text(array: pa.Array) -> pa.Array:
    wide = array.cast(pa.float64())
    whole = pc.and_(pc.equal(pc.floor(wide), wide), pc.less_equal(pc.abs(wide), 2.0**53))
    digits = pc.if_else(whole, wide, None).cast(pa.int64()).cast(pa.string())
    return pc.coalesce(digits, blanked(array, pc.or_(whole, pc.is_nan(wide))).cast(pa.string()))


def timestamps_as_text(array: pa.Array) -> pa.Array:
    """A spreadsheet's date is a time at midnight; a time with a zone is given in UTC."""
    text = without_trailing_zeros(array.cast(pa.timestamp(array.type.unit)).cast(pa.string()))
    if array.type.tz:
        return pc.binary_join_element_wise(text, "Z", "")
    return pc.replace_substring_regex(text, " 00:00:00$", "")


def without_trailing_zeros(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, r"(\.\d*[1-9])0+$|\.0+$", r"\1")


def kind_of(value: Any) -> Any:
    """What a cell of a workbook or a JSON file asks of its column's type."""
    kind = type(value)
    if kind is int and abs(value) > EXACT_INTEGERS:
        return "long" if -(2**63) <= value < 2**63 else str
    if kind is list and not all(type(item) is str for item in value):
        return dict
    return kind


def column_type(kinds: set[Any]) -> pa.DataType:
    """The type that holds all these kinds of value exactly; text, if there is no other."""
    kinds = kinds - {type(None)}
    choices: list[tuple[set[Any], pa.DataType]] = [
        ({str}, pa.string()),
        ({bool}, pa.bool_()),
        ({int, "long"}, pa.int64()),
        ({int, float}, pa.float64()),
        ({dt.date}, pa.date32()),
        ({dt.datetime}, pa.timestamp("us")),
        ({list}, pa.list_(pa.string())),
    ]
    return next((kind for held, kind in choices if kinds <= held), pa.string())


def to_array(values: Sequence[Any], kind: pa.DataType | None = None) -> pa.Array:
    """Python values as one column, which is text if they are of mixed kinds."""
    kind = kind or column_type(set(map(kind_of, values)))
    if kind != pa.string() or set(map(type, values)) <= {str, type(None)}:
        return pa.array(values, kind)
    texts = list(values)
    groups: dict[Any, list[int]] = {}
    for at, value in enumerate(values):
        if value is not None and not isinstance(value, str):
            groups.setdefault(kind_of(value), []).append(at)
    for group, positions in groups.items():
        members = [values[at] for at in positions]
        if (own := column_type({group})) != pa.string():
            members = as_text(pa.array(members, own)).to_pylist()
        else:
            members = [JSON.encode(v) if group is dict else str(v) for v in members]
        for at, text in zip(positions, members, strict=True):
            texts[at] = text
    return pa.array(texts, kind)


def empty_rows(batch: pa.RecordBatch) -> np.ndarray:
    empty = np.ones(len(batch), bool)
    for array in batch.columns:
        cells = as_text(array) if array.type == pa.string() else array
        empty &= cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    return empty
