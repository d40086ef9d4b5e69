"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rubricate.errors import StudyError
from rubricate.study.tables import limits
from rubricate.study.tables.columns import Wanted
from rubricate.study.tables.source import LINE, Source
from rubricate.study.tables.values import empty_rows

# pandas saves its row numbers under this name; they are not the user's data.
PANDAS_INDEX = "__index_level_0__"


def header(source: Source) -> list[str]:
    with opened(source) as file:
        return [name for name in file.schema_arrow.names if name != PANDAS_INDEX]


def scan(source: Source, wanted: Wanted) -> Iterator[pa.RecordBatch]:
    with opened(source) as file:
        names = file.schema_arrow.names
        stored = {name: names[at] for name, at in wanted.locate(source, names).items()}
        columns = list(dict.fromkeys(stored.values()))
        others = [name for name in names if name not in {*columns, PANDAS_INDEX}]

        def renamed(batch: pa.RecordBatch, first: int) -> pa.RecordBatch:
            arrays = [batch[name] for name in stored.values()]
            return pa.record_batch([*arrays, first + np.arange(len(batch))], [*stored, LINE])

        yield renamed(plain(pa.RecordBatch.from_pylist([], file.schema_arrow).select(columns)), 1)
        line, room = 1, limits.most_expanded(source)
        for group in range(file.num_row_groups):
            start, others_empty = line, None
            for batch in batches(file, group, columns):
                if (room := room - batch.nbytes) < 0:
                    raise limits.expands_too_far(source, "save it as CSV and use that file")
                empty = empty_rows(batch)
                if empty.any() and others:
                    if others_empty is None:
                        with opened(source) as again:
                            masks = [empty_rows(rest) for rest in batches(again, group, others)]
                        others_empty = np.concatenate(masks)
                    empty &= others_empty[line - start :][: len(batch)]
                rows = renamed(batch, line)
                yield rows.filter(~empty) if empty.any() else rows
                line += len(batch)


@contextmanager
def opened(source: Source) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(source.path, buffer_size=limits.MB, pre_buffer=False) as file:
            limits.check_width(source, len(file.schema_arrow))
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise StudyError(
            f"{source.path}: cannot be read as Parquet ({str(error).strip()}). Save it again."
        ) from None


def batches(file: pq.ParquetFile, group: int, columns: list[str]) -> Iterator[pa.RecordBatch]:
    stored = file.metadata.row_group(group)
    if not stored.num_rows:
        return
    # Repeated text is stored once, so the stored size alone can be far too small.
    sample = plain(next(file.iter_batches(8, [group], columns, use_threads=False)))
    row_bytes = max(stored.total_byte_size / stored.num_rows, sample.nbytes / len(sample), 32)
    size = max(1, int(limits.BATCH_BYTES / row_bytes))
    yield from map(plain, file.iter_batches(size, [group], columns, use_threads=False))


def plain(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Give factors their values' type, and every kind of string one type."""
    for at, array in enumerate(batch.columns):
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if array.type in (pa.large_string(), pa.string_view(), pa.null()):
            array = array.cast(pa.string())
        batch = batch.set_column(at, batch.schema.field(at).name, array)
    return batch
