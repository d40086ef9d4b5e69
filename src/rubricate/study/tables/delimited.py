"""CSV and TSV, with commas, semicolons, tabs or bars between the cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rubricate.study.tables import limits
from rubricate.study.tables.columns import HEAD_ROWS, Wanted, find_header, last_header_row
from rubricate.study.tables.quoting import (
    Split,
    cells,
    is_spaced,
    settle_quotes,
    split_rows,
    without_spacing,
)
from rubricate.study.tables.source import LINE, BadRows, Source
from rubricate.study.tables.stream import pieces

# In a table of one column, commas are part of the text.
NO_DELIMITER = "\x1f"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    header_line: int
    first_line: int  # of the data
    spaced: bool = False  # a space follows every delimiter


def header(source: Source) -> list[str]:
    return find_layout(source, Wanted()).names


def scan(source: Source, wanted: Wanted) -> Iterator[pa.RecordBatch]:
    layout = find_layout(source, wanted)
    positions = wanted.locate(source, layout.names)
    schema = pa.schema([*((name, pa.string()) for name in positions), (LINE, pa.int64())])
    yield pa.RecordBatch.from_pylist([], schema)
    bad = BadRows(source)
    for rows, lines in row_blocks(source, layout, bad):
        table, lines = parse(rows, lines, layout, set(positions.values()), bad)
        if not bad.count:
            columns = [table[str(position)] for position in positions.values()]
            yield from pa.table([*columns, lines], schema=schema).to_batches()
    bad.raise_any()


def find_layout(source: Source, wanted: Wanted) -> Layout:
    """Try each delimiter on the start of the file, and keep the one that gives the best header."""
    head = ("".join(islice(pieces(source), 2))[: 2 * limits.BATCH_BYTES] + "\n").encode()
    head = head[: sum(len(line) + 1 for line in head.split(b"\n", 50 * HEAD_ROWS)[:-1])]
    candidates = []
    for delimiter in "\t,;|" if source.kind == "tsv" else ",;\t|":
        split = split_rows(head, delimiter)
        texts, lines = filled_rows(head, split, delimiter)
        rows = [
            cells(text[:-1], delimiter, limits.COLUMNS + 1)
            for text in texts[: HEAD_ROWS + 3].to_pylist()
        ]
        if not rows:
            continue
        at = find_header(rows[:HEAD_ROWS], wanted)
        names, last = rows[at], last_header_row(rows, at)
        fitting = sum(len(row) == len(names) for row in rows[at:]) / len(rows)
        fitting = fitting if len(names) > 1 else 0.5 if at == 0 else 0
        first_line = int(lines[last]) + texts[last].as_py().count("\n") + 1
        mark = delimiter if len(names) > 1 else NO_DELIMITER
        spaced = len(names) > 1 and is_spaced("".join(texts[at:HEAD_ROWS].to_pylist()), mark)
        layout = Layout(mark, names, int(lines[at]) + 1, first_line, spaced)
        held = wanted.held_by(names)
        candidates.append(((held, -layout.header_line if held else 0, fitting, len(names)), layout))
    if not candidates:
        return Layout(",", [], 1, 1)
    layout = max(candidates, key=lambda candidate: candidate[0])[1]
    limits.check_width(source, len(layout.names))
    return layout


def filled_rows(block: bytes, split: Split, delimiter: str) -> tuple[pa.Array, np.ndarray]:
    """The text of each row that has anything in it, and how many lines precede it."""
    starts, lines = split.offsets[:-1], split.lines[:-1]
    buffers = [None, pa.py_buffer(split.offsets.astype(np.int32)), pa.py_buffer(block)]
    rows = pa.Array.from_buffers(pa.string(), len(starts), buffers)
    data = np.frombuffer(block, np.uint8)
    first, second = data[starts], data.take(starts + 1, mode="clip")
    suspect = np.isin(first, list(f"{delimiter} \t".encode())) | (first == 34) & (second == 34)
    keep = first != ord("\n")
    if suspect.any():
        # Spaces are text only where they are a table's one cell.
        space = "" if delimiter == NO_DELIMITER else r"[ \t]*"
        empty = f'^{space}(""|)({space}[{delimiter}](""|))*{space}\n$'
        matches = pc.match_substring_regex(rows.filter(suspect), empty)
        keep[suspect] = ~matches.to_numpy(zero_copy_only=False)
    return (rows, lines) if keep.all() else (rows.filter(keep), lines[keep])


def row_blocks(
    source: Source, layout: Layout, bad: BadRows
) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """The rows under the header as text, a block at a time, each with its line."""
    stream, block, line = pieces(source), b"", 1
    finished = False
    while not finished:
        # A long row is split again after each read, so it is read in larger steps.
        more = list(islice(stream, min(4, 1 + len(block) // limits.BATCH_BYTES)))
        finished = not more
        block += b"\n" if finished else "".join(more).encode()
        if line < layout.first_line:
            *above, block = block.split(b"\n", layout.first_line - line)
            line += len(above)
        if layout.spaced:
            block = without_spacing(block, layout.delimiter)
        block, split = settle_quotes(block, layout.delimiter, finished, line, bad)
        rows, lines = filled_rows(block, split, layout.delimiter)
        if len(rows):
            yield rows, lines + line
        block, line = block[split.offsets[-1] :], line + int(split.lines[-1])
        if len(block) > limits.ROW_BYTES:
            bad.add(line, f"{limits.LONG_ROW} Look for a quote that is never closed.")
            return


def parse(
    rows: pa.Array, lines: np.ndarray, layout: Layout, positions: set[int], bad: BadRows
) -> tuple[pa.Table, np.ndarray]:
    def ragged(row: pyarrow.csv.InvalidRow) -> str:
        remedy = (
            f'Put quotes around any cell that holds "{layout.delimiter}".'
            if row.actual_columns > row.expected_columns
            else "Add the missing cells, or delete the row if it is not data."
        )
        bad.add(
            int(lines[row.number - 2]),
            f"the row has {row.actual_columns} cell{'s' * (row.actual_columns != 1)}, but the "
            f"header on line {layout.header_line} has {row.expected_columns}. {remedy}",
        )
        return "skip"

    _, offsets, data = rows.buffers()
    # Arrow would drop a byte-order mark that starts the first cell; an empty row shields it.
    shield = '""' + layout.delimiter * (len(layout.names) - 1) + "\n"
    text = b"".join([shield.encode(), data[: np.frombuffer(offsets, np.int32)[len(rows)]]])
    included = [str(position) for position in sorted(positions) or [0]]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=len(text) + 1,
            column_names=[str(position) for position in range(len(layout.names))],
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=ragged
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(included, pa.string()),
            include_columns=included,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table.slice(1), lines
