"""The selected rows of a prepared run, streamed in input order."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rubricate.dispatch.plan import ROW_UNITS, ROWS, Plan
from rubricate.results.write import TableWriter


def row_batches(plan: Plan) -> Iterator[tuple[slice, pa.RecordBatch]]:
    """Batches of rows, each with its place among all of them."""
    start = 0
    with pq.ParquetFile(plan.folder / ROWS, pre_buffer=False) as file:
        # The groups are small even where the rows are long, which a count of rows would not be.
        for group in range(file.num_row_groups):
            for batch in file.read_row_group(group, use_threads=False).to_batches():
                yield slice(start, start + len(batch)), batch
                start += len(batch)


def read_columns(plan: Plan, names: list[str]) -> pa.Table:
    return pq.ParquetFile(plan.folder / ROWS).read(list(dict.fromkeys(names)))


def row_units(plan: Plan) -> np.ndarray:
    """Each row's unit, or -1 for a blank row."""
    return np.load(plan.folder / ROW_UNITS)


def write_tables(stem: Path, tables: Iterable[pa.Table]) -> None:
    rest = iter(tables)
    first = next(rest)
    with TableWriter(stem, first.schema) as writer:
        for table in chain([first], rest):
            writer.write(table)
