"""Stata and SPSS files, whose numbers may stand for labels."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from rubricate.errors import StudyError
from rubricate.study.tables import limits
from rubricate.study.tables.columns import Wanted
from rubricate.study.tables.source import LINE, Source
from rubricate.study.tables.values import column_type, empty_rows, kind_of, to_array

# Each read of a compressed file starts from its top, so chunks are large and few.
CHUNK_BYTES = 100 * limits.MB
CELL_OVERHEAD, LONG_STRING = 50, 10_000


def header(source: Source) -> list[str]:
    return list(load(source, metadataonly=True)[1].column_names)


def scan(source: Source, wanted: Wanted) -> Iterator[pa.RecordBatch]:
    meta = load(source, metadataonly=True)[1]
    names = meta.column_names
    limits.check_width(source, len(names))
    stored = {name: names[at] for name, at in wanted.locate(source, names).items()}
    columns = list(dict.fromkeys(stored.values())) or names[:1]
    others = [name for name in names if name not in columns]
    labels, types = survey(source, meta, columns)
    schema = pa.schema([*((name, types[at]) for name, at in stored.items()), (LINE, pa.int64())])
    yield pa.RecordBatch.from_pylist([], schema)
    for start, chunk in chunks(source, meta, columns):
        for name in labels:
            chunk[name] = [labels[name].get(value) for value in chunk[name]]
        batch = pa.record_batch({name: to_array(chunk[name], types[name]) for name in columns})
        empty = empty_rows(batch)
        if empty.any() and others:
            for at, rest in chunks(source, meta, others, start, start + len(batch)):
                cells = pa.record_batch({name: to_array(rest[name]) for name in others})
                empty[at - start :][: len(cells)] &= empty_rows(cells)
        arrays = [*(batch[name] for name in stored.values()), start + 1 + np.arange(len(batch))]
        rows = pa.table(arrays, schema=schema).filter(~empty)
        yield from rows.to_batches(max(1, len(rows) * limits.BATCH_BYTES // max(1, rows.nbytes)))


def survey(
    source: Source, meta: Any, columns: list[str]
) -> tuple[dict[str, dict[Any, str]], dict[str, pa.DataType]]:
    """The labels to apply, and each column's type.

    Labels replace the values of a column only if every value in it has one. A scale with only
    its ends labelled, or an age with a label for 99, stays a number.
    """
    labels = {name: found for name in columns if (found := meta.variable_value_labels.get(name))}
    kinds: dict[str, set[Any]] = {name: set() for name in columns}
    unknown = [n for n in columns if n in labels or meta.readstat_variable_types[n] != "string"]
    for _, chunk in chunks(source, meta, unknown) if unknown else []:
        for name in unknown:
            values = set(chunk[name]) - {None}
            kinds[name].update(map(kind_of, values))
            if name in labels and not values <= labels[name].keys():
                del labels[name]
    types = {name: pa.string() if name in labels else column_type(kinds[name]) for name in columns}
    for name in columns:
        if types[name] == pa.float64() and meta.readstat_variable_types[name] == "float":
            types[name] = pa.float32()  # so that Stata's 0.1 does not become 0.10000000149
    return labels, types


def chunks(
    source: Source, meta: Any, columns: list[str], start: int = 0, stop: int | None = None
) -> Iterator[tuple[int, dict[str, list[Any]]]]:
    widths = (meta.variable_storage_width[name] or LONG_STRING for name in columns)
    size = max(1, CHUNK_BYTES // sum(CELL_OVERHEAD + width for width in widths))
    for offset in count(start, size):
        limit = size if stop is None else min(size, stop - offset)
        if limit <= 0:
            return
        chunk = load(source, usecols=columns, row_offset=offset, row_limit=limit)[0]
        yield offset, {name: [None if v == "" else v for v in chunk[name]] for name in columns}
        if len(chunk[columns[0]]) < limit:
            return


def load(source: Source, **options: Any) -> tuple[Any, Any]:
    stata = source.kind == "stata"
    reader = pyreadstat.read_dta if stata else pyreadstat.read_sav
    try:
        return reader(source.path, output_format="dict", encoding=source.encoding, **options)
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        UnicodeError,
        OverflowError,
    ) as error:
        raise StudyError(
            f"{source.path}: cannot be read as {'a Stata' if stata else 'an SPSS'} file ({error}). "
            "Save it again; for an old file with accents, name its encoding, such as "
            "`csv_encoding: cp1252`."
        ) from None
