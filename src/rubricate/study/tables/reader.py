"""One way to read a table, whatever its format."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from types import ModuleType

import pyarrow as pa
import pyarrow.compute as pc

from rubricate.study.tables import limits
from rubricate.study.tables.columns import Wanted
from rubricate.study.tables.source import LINE, BadRows, Source
from rubricate.study.text import reading

# Each module has `header(source)` and `scan(source, wanted)`, which yields at least one batch.
# They are imported when needed, as some load large libraries.
MODULES = {
    "csv": "delimited",
    "tsv": "delimited",
    "parquet": "parquet",
    "jsonl": "records",
    "json": "records",
    "xlsx": "workbook",
    "stata": "labelled",
    "spss": "labelled",
    "folder": "folder",
}


def scan(
    source: Source, columns: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[pa.RecordBatch]:
    """Stream `columns`, those of `optional` that the table has, and `LINE`.

    A table without rows gives one empty batch. Bad rows are raised together at the end, so
    act on the batches only once the stream is used up.
    """
    bad, empty = BadRows(source), True
    for batch in module_for(source).scan(source, Wanted(columns, optional)):
        if len(batch):
            check_cells(batch, bad)
            empty = False
            yield batch
    bad.raise_any()
    if empty:
        yield batch


def read(source: Source, columns: Sequence[str], optional: Sequence[str] = ()) -> pa.Table:
    return pa.Table.from_batches(list(scan(source, columns, optional)))


def header(source: Source) -> list[str]:
    """The names of the columns, as well as can be told without knowing any of them."""
    return [name.strip() for name in module_for(source).header(source) if name.strip()]


def module_for(source: Source) -> ModuleType:
    with reading(source.path):
        source.path.stat()
    return import_module(f"{__package__}.{MODULES[source.kind]}")


def check_cells(batch: pa.RecordBatch, bad: BadRows) -> None:
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        if array.type == pa.string() and array.nbytes > limits.CELL_BYTES:
            too_long = pc.greater(pc.binary_length(array), limits.CELL_BYTES)
            for line in batch[LINE].filter(too_long).to_pylist():
                bad.add(line, f"{name} {limits.LONG_CELL}")
