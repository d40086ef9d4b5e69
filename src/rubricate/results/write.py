"""Result tables as CSV and Parquet: whole or not at all, and the same bytes every time."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rubricate.files import replacing
from rubricate.results.conventions import FORMULA
from rubricate.study.tables.values import as_text, to_array

NUMBER = r"^ *[+-](\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?$"
CSV_BATCH_BYTES = 1_000_000
ROW_GROUP_BYTES = 8_000_000


def write_csv(table: pa.Table, path: Path, more: Iterable[pa.Table] = ()) -> None:
    """`more` parts of the table are streamed after it."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(csv_header(table.schema))
        for part in chain([table], more):
            for batch in part.to_batches():
                file.writelines(csv_rows(batch))


def write_rows(rows: Sequence[dict[str, Any]], path: Path, columns: Sequence[str]) -> None:
    """Write a small table. A key that a row lacks gives an empty cell."""
    cells = [[row.get(name) for row in rows] for name in columns]
    arrays = [to_array([v.item() if isinstance(v, np.generic) else v for v in c]) for c in cells]
    write_csv(pa.table(arrays, names=list(columns)), path)


class TableWriter:
    """Streams batches into `stem.parquet` and `stem.csv`, which appear if the block succeeds."""

    def __init__(self, stem: Path, schema: pa.Schema) -> None:
        self.stem, self.schema = stem, schema
        self.waiting: list[pa.RecordBatch] = []
        self.waiting_bytes = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # Both files are closed before either is moved into place.
            csv_path = stack.enter_context(replacing(Path(f"{self.stem}.csv")))
            parquet_path = stack.enter_context(replacing(Path(f"{self.stem}.parquet")))
            self.csv = stack.enter_context(csv_path.open("wb"))
            self.parquet = stack.enter_context(pq.ParquetWriter(parquet_path, self.schema))
            self.csv.write(csv_header(self.schema))
            stack.push(lambda failure, *_: None if failure else self.flush())
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self.stack.__exit__(*failure)

    def write(self, batch: pa.RecordBatch | pa.Table) -> None:
        if batch.schema != self.schema:
            batch = batch.cast(self.schema)
        self.waiting += batch.to_batches() if isinstance(batch, pa.Table) else [batch]
        self.waiting_bytes += batch.nbytes
        if self.waiting_bytes >= ROW_GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        table = pa.Table.from_batches(self.waiting, self.schema).combine_chunks()
        self.waiting, self.waiting_bytes = [], 0
        if len(table):
            self.parquet.write_table(table)
        for batch in table.to_batches():
            self.csv.writelines(csv_rows(batch))


def csv_header(schema: pa.Schema) -> bytes:
    names = [pa.array([name], pa.string()) for name in schema.names]
    return csv_lines(names).to_pybytes() if names else b""


def csv_rows(batch: pa.RecordBatch) -> list[pa.Buffer]:
    step = max(1, len(batch) * CSV_BATCH_BYTES // max(1, batch.nbytes))
    return [csv_lines(batch.slice(at, step).columns) for at in range(0, len(batch), step)]


def csv_lines(columns: list[pa.Array]) -> pa.Buffer:
    # A lone empty cell is quoted, or readers would skip its line.
    blank = '""' if len(columns) == 1 else ""
    cells = [csv_cells(column).fill_null(blank) for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
    return utf8(pc.binary_join_element_wise(*cells, ","))[1]


def csv_cells(column: pa.Array) -> pa.Array:
    text = as_text(column)
    if pa.types.is_primitive(column.type) or text.null_count == len(text):
        return text
    # Looking at the bytes first spares most cells a regular expression.
    offsets, buffer = utf8(text)
    data = np.frombuffer(buffer, np.uint8)
    if np.isin(data.take(offsets[:-1], mode="clip"), list(b"=+-@ \t\n\f\r")).any():
        formula = pc.and_not(
            pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NUMBER)
        )
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
        offsets, buffer = utf8(text)
        data = np.frombuffer(buffer, np.uint8)
    # Some spreadsheets split at semicolons and tabs, where a formula could then begin.
    special = np.zeros(len(data), bool)
    for byte in b'",;\t\n\r':
        special |= data == byte
    if not special.any():
        return text
    needs_quotes = np.logical_or.reduceat(np.r_[special, False], offsets[:-1])
    escaped = pc.replace_substring(text, '"', '""') if (data == ord('"')).any() else text
    return pc.if_else(needs_quotes, pc.binary_join_element_wise('"', escaped, '"', ""), text)


def utf8(text: pa.Array) -> tuple[np.ndarray, pa.Buffer]:
    """Where each string starts in the bytes of all of them, and those bytes."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return bounds - bounds[0], data[bounds[0] : bounds[-1]]
