"""The input's rows with the columns that estimates name, so that the input is read only once."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rubricate.errors import Problems, StudyError
from rubricate.files import replacing
from rubricate.study.expression import Labels, Values
from rubricate.study.gold import column_name
from rubricate.study.labels import PLACEHOLDERS
from rubricate.study.linking import link
from rubricate.study.rows import Rows
from rubricate.study.screen import BLANK, ID
from rubricate.study.tables import LINE, as_numbers, as_text, looks_numeric
from rubricate.study.tables.numbers import whole_array
from rubricate.study.tables.values import Column, blanked

TEXT, NUMBER = "text", "number"


@dataclass(frozen=True)
class Corpus:
    table: pa.Table

    def __len__(self) -> int:
        return len(self.table)

    @property
    def ids(self) -> pa.ChunkedArray:
        return self.table[ID]

    @property
    def blank(self) -> np.ndarray:
        return self.table[BLANK].to_numpy()

    def positions(self, ids: Column) -> np.ndarray:
        """-1 for an id that the input lacks."""
        if isinstance(ids, pa.ChunkedArray) and ids.equals(self.ids):
            return np.arange(len(self))
        if 10 * len(ids) > len(self):
            return pc.index_in(ids, self.ids).fill_null(-1).to_numpy()
        # Hashing the few is quicker than hashing the many.
        found, positions = pc.index_in(self.ids, ids), np.full(len(ids), -1)
        positions[found.drop_null().to_numpy()] = np.flatnonzero(found.is_valid().to_numpy())
        return positions

    def has(self, column: str) -> bool:
        return column_name(TEXT, column) in self.table.column_names

    def text(self, column: str) -> pa.ChunkedArray:
        if not self.has(column):
            raise StudyError(
                f'The column "{column}" was not read for the estimates, as happens after --touch. '
                "Run snakemake with --forcerun covariates."
            )
        return self.table[column_name(TEXT, column)]

    def labels(self, column: str) -> Labels:
        """The distinct cells as levels, in numeric order if they are numbers."""
        distinct = whole_array(self.text(column)).dictionary_encode()
        levels = distinct.dictionary.to_pylist()
        try:
            order = sorted(range(len(levels)), key=[*map(float, levels)].__getitem__)
        except ValueError:
            order = sorted(range(len(levels)), key=levels.__getitem__)
        codes = np.append(np.argsort(order), -1)[distinct.indices.fill_null(-1).to_numpy()]
        return Labels(codes.astype(np.int64), tuple(levels[at] for at in order))

    def groups(self, columns: Collection[str], rows: np.ndarray) -> np.ndarray:
        """A number for each combination of cells that these rows have. Empty cells come last."""
        numbers = np.zeros(len(rows), np.int64)
        for labels in map(self.labels, columns):
            size = len(labels.levels) + 1
            numbers = np.unique(numbers * size + labels.codes[rows] % size, return_inverse=True)[1]
        return numbers

    def values(self, column: str) -> Values:
        if (name := column_name(NUMBER, column)) in self.table.column_names:
            return self.table[name].to_numpy()
        return self.labels(column)

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            pq.write_table(self.table, scratch)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(pq.ParquetFile(path).read())


def blank_rows(rows: Rows) -> np.ndarray:
    """A study that sends nothing has none."""
    if not (rows.settings.fields_sent or rows.settings.attachment):
        return np.zeros(len(rows.ids), bool)
    return pa.chunked_array(batch[BLANK] for batch in rows.batches()).to_numpy()


def read_corpus(
    rows: Rows, columns: Collection[str], numeric: Collection[str], problems: Problems
) -> Corpus:
    """Those of `columns` that the input has; those in `numeric` also as numbers, if they are."""
    settings, cells = rows.settings, {ID: rows.ids, BLANK: blank_rows(rows)}
    if not columns:
        return Corpus(pa.table(cells))
    sure = [settings.id_column] if settings.id_column else [*settings.fields_sent.values()][:1]
    table = link(rows, None, None, sure, list(columns)).table
    for name in filter(table.column_names.__contains__, columns):
        text = whole_array(as_text(pc.utf8_trim_whitespace(as_text(table[name]))))
        cells[column_name(TEXT, name)] = text
        if name in numeric and looks_numeric(table[name]):
            given = table[name]
            if given.type == pa.string():
                given = blanked(text, pc.is_in(text, pa.array(PLACEHOLDERS)))
            with problems.gather():
                cells[column_name(NUMBER, name)] = _numbers(given, rows, table[LINE], name)
    return Corpus(pa.table(cells))


def _numbers(cells: Column, rows: Rows, lines: pa.ChunkedArray, name: str) -> pa.Array:
    """Each distinct cell is read once, unless a fault needs its line."""
    distinct = whole_array(cells).dictionary_encode()
    try:
        numbers = as_numbers(distinct.dictionary, rows.source, range(len(cells)), name)
    except StudyError:
        return as_numbers(cells, rows.source, lines.to_numpy(), name)
    return numbers.take(distinct.indices)
