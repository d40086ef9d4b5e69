"""Numbers typed with a decimal point or a decimal comma: read rightly or refused."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.study.tables import delimited
from rubricate.study.tables.columns import Wanted
from rubricate.study.tables.source import BadRows, Source
from rubricate.study.tables.values import Column, as_text, blanked

SPACES = " '’\u00a0\u202f\u2009"
TWO_READINGS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
PLACEHOLDERS = r"^(?i:na|n/a|#n/a|nan|null|none|\.|-)$"


def pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{SPACES}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


WITH_POINT, WITH_COMMA = pattern(".", ","), pattern(",", ".")


def looks_numeric(array: Column) -> bool:
    """Whether a column is meant as numbers. `NA` among them does not make it categories."""
    if is_number(array.type):
        return True
    text = tidied(pc.unique(as_text(array))).drop_null()
    numbers = matches(text, WITH_POINT) | matches(text, WITH_COMMA)
    return bool(numbers.any() and (numbers | matches(text, PLACEHOLDERS)).all())


def as_numbers(
    array: Column, source: Source, lines: Column | Sequence[int], column: str
) -> pa.Array:
    """A column as finite float64, null where blank.

    Pass the whole column: 1,234 is read only if other values show what its comma means.
    """
    typed = is_number(array.type)
    if typed and array.type != pa.float32():
        numbers = whole_array(array.cast(pa.float64(), safe=False))
        numbers = blanked(numbers, pc.is_nan(numbers))
        if not pc.is_inf(numbers).true_count:
            return numbers
    text = tidied(whole_array(as_text(array)))
    point, comma = matches(text, WITH_POINT), matches(text, WITH_COMMA)
    doubtful = matches(text, TWO_READINGS) & (not typed)
    if doubtful.any():
        has_point, has_comma = matches(text, r"\."), matches(text, ",")
        points, commas = (point & ~comma).any(), (comma & ~point).any()
        if commas and not points:
            point &= ~doubtful
            # Beside 0,5 a value of 1.234 may have been typed by another hand.
            doubtful &= has_point & ~(has_point & comma & ~doubtful).any()
        elif points and not commas:
            doubtful &= has_comma & ~(has_comma & point & ~doubtful).any()
        elif not commas and not (doubtful & has_comma).any() and not semicolons(source, column):
            doubtful[:] = False
    plain = pc.if_else(
        point,
        pc.replace_substring_regex(text, f"[,{SPACES}]", ""),
        pc.replace_substring(pc.replace_substring_regex(text, f"[.{SPACES}]", ""), ",", "."),
    )
    numbers = pc.if_else(point | comma, plain, None).cast(pa.float64())
    unread = pc.and_not(text.is_valid(), pc.is_finite(numbers).fill_null(False))
    bad = BadRows(source)
    for at in np.flatnonzero(doubtful | unread.to_numpy(zero_copy_only=False)).tolist():
        value = text[at].as_py()[:80]
        cause = (
            f"could be {value[:-4]}{value[-3:]} or a number with three decimals. "
            f"Write {value[:-4]}{value[-3:]} or {value[:-4]}.{value[-3:]}0."
            if doubtful[at]
            else "is not a number. Correct the cell, or leave it empty if the value is missing."
        )
        bad.add(int(lines[at]), f'{column} is "{value}", which {cause}')
    bad.raise_any()
    return numbers


def semicolons(source: Source, column: str) -> bool:
    """Semicolons are the mark of a country where 1.234 is more than a thousand."""
    if source.kind != "csv" or not source.path.is_file():
        return False
    return delimited.find_layout(source, Wanted([column])).delimiter == ";"


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def whole_array(array: Column) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def tidied(text: pa.Array) -> pa.Array:
    return as_text(pc.replace_substring(pc.utf8_trim_whitespace(text), "−", "-"))


def matches(text: pa.Array, regex: str) -> np.ndarray:
    return pc.match_substring_regex(text, regex).fill_null(False).to_numpy(zero_copy_only=False)
