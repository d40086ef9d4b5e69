"""JSON lines and JSON arrays: one object a row.

The file is read twice, since a column's type is known only after its last value.
"""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import pyarrow as pa

from rubricate.study.tables import limits
from rubricate.study.tables.columns import Wanted, folded
from rubricate.study.tables.source import LINE, BadRows, Source
from rubricate.study.tables.stream import pieces
from rubricate.study.tables.values import column_type, kind_of, to_array

Block = tuple[list[int], list[Any]]  # lines, and the value found on each
SPACE = re.compile(r"[ \t\n]*")
# Python and pandas write NaN for a missing value, which strict parsers refuse.
LENIENT = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else float(word))


def header(source: Source) -> list[str]:
    return list(survey(source, Wanted()))


def scan(source: Source, wanted: Wanted) -> Iterator[pa.RecordBatch]:
    kinds = survey(source, wanted)
    names = list(kinds)
    keys = {name: names[at] for name, at in wanted.locate(source, names).items()}
    types = {name: column_type(kinds[key]) for name, key in keys.items()}
    schema = pa.schema([*types.items(), (LINE, pa.int64())])
    yield pa.RecordBatch.from_pylist([], schema)
    bad = BadRows(source)
    for lines, rows in blocks(source, bad):
        try:
            arrays = [to_array([row.get(keys[name]) for row in rows], types[name]) for name in keys]
        except UnicodeError:
            for line, row in zip(lines, rows, strict=True):
                text = json.dumps([row.get(key) for key in keys.values()], ensure_ascii=False)
                if half := re.search("[\ud800-\udfff]", text):
                    escape = f"\\u{ord(half[0]):x}"
                    bad.add(line, f"{escape} is half of a character, as of an emoji. Delete it.")
        else:
            yield pa.record_batch([*arrays, lines], schema=schema)
    bad.raise_any()


def survey(source: Source, wanted: Wanted) -> dict[str, set[Any]]:
    """Every key in the file, with the kinds of value under those that are wanted."""
    asked = {folded(name) for name in [*wanted.required, *wanted.optional]}
    kinds: dict[str, set[Any]] = {}
    bad = BadRows(source)
    for _, rows in blocks(source, bad):
        for key in dict.fromkeys(chain.from_iterable(rows)):
            seen = kinds.setdefault(key, set())
            if folded(key) in asked:
                seen.update(kind_of(row.get(key)) for row in rows)
        limits.check_width(source, len(kinds))
    bad.raise_any()
    return kinds


def blocks(source: Source, bad: BadRows) -> Iterator[Block]:
    for lines, values in (array_items if is_array(source) else line_items)(source, bad):
        kept: Block = [], []
        for line, value in zip(lines, values, strict=True):
            if not isinstance(value, dict):
                bad.add(line, 'each row must be a JSON object, such as {"id": 1, "text": "..."}.')
            elif any(value.values()) or any(v not in (None, "") for v in value.values()):
                kept[0].append(line)
                kept[1].append(value)
        yield kept


def is_array(source: Source) -> bool:
    """The suffix does not tell: many programs save JSON lines as .json."""
    return next(pieces(source)).lstrip().startswith("[")


def line_items(source: Source, bad: BadRows) -> Iterator[Block]:
    rest, line = "", 0
    for piece in chain(pieces(source), ["\n"]):
        *texts, rest = (rest + piece).split("\n")
        lines, values = [], []
        for text in texts:
            line += 1
            if not text or text.isspace():
                continue
            try:
                values.append(parse(text))
                lines.append(line)
            except (ValueError, RecursionError) as error:
                bad.add(line, f"{invalid(error)} Each line must hold one whole object.")
        yield lines, values
        if len(rest) > limits.ROW_BYTES:
            bad.add(line + 1, limits.LONG_ROW)
            return


def parse(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return LENIENT.decode(text.lstrip("\ufeff"))


def array_items(source: Source, bad: BadRows) -> Iterator[Block]:
    """Stream the items of an array. An item counts once the comma or bracket after it is read."""
    stream = pieces(source)
    text, row, line, closed = "", 0, 1, False
    for piece in chain(stream, [None]):
        text += piece or ""
        at, values, problem = 0, [], ""
        try:
            while not closed:
                start = skip_space(text, skip_space(text, at) + 1)  # past "[" or ","
                if text.startswith("]", start):
                    at, closed = start, True
                    break
                value, end = LENIENT.raw_decode(text, start)
                end = skip_space(text, end)
                if not text.startswith((",", "]"), end):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, end)
                values.append(value)
                at, closed = end, text[end] == "]"
        except (ValueError, RecursionError) as error:
            where = line + getattr(error, "lineno", text.count("\n", 0, at) + 1) - 1
            problem = f"{invalid(error)} Correct the file near line {where}."
        yield list(range(row + 1, row + 1 + len(values))), values
        text, row, line = text[at:], row + len(values), line + text.count("\n", 0, at)
        if closed:
            if any(rest.strip() for rest in chain([text[1:]], stream)):
                bad.add(row + 1, "there is more text after the array. Keep one array a file.")
            return
        if piece is None or len(text) > limits.ROW_BYTES:
            cut_short = piece is not None and "Unterminated" in problem
            bad.add(row + 1, limits.LONG_ROW if cut_short else problem)
            return


def skip_space(text: str, at: int) -> int:
    return space.end() if (space := SPACE.match(text, at)) else at


def invalid(error: Exception) -> str:
    cause = (
        "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
    )
    return f"this is not valid JSON ({cause})."
