"""The input table, checked: each row's id, what is sent of it, and which rows a run selects."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.errors import Problems, StudyError
from rubricate.study import tables
from rubricate.study.attachments import FileFacts
from rubricate.study.config import Input, TableFile
from rubricate.study.model import Run, Study
from rubricate.study.screen import ID, POSITION, Screen, sent_fields
from rubricate.study.tables import Source

IN_MEMORY_BYTES = 64_000_000


def source_of(study: Study, path: str, settings: TableFile) -> Source:
    return Source(study.folder / path, settings.format, settings.csv_encoding, settings.sheet)


@dataclass
class Rows:
    source: Source
    settings: Input
    spool: IO[bytes]
    """The kept rows, so that the source is parsed once and never held whole."""
    ids: pa.ChunkedArray
    files: dict[str, FileFacts]
    dropped: list[str]
    """The rows that `duplicates: keep_first` left out, and why."""

    def batches(self, selected: np.ndarray | None = None) -> Iterator[pa.RecordBatch]:
        """`ID`, `POSITION`, `LINE`, `BLANK` and the configured columns."""
        self.spool.seek(0)
        start = 0
        for batch in pa.ipc.open_stream(self.spool):
            wanted = None if selected is None else selected[start : start + len(batch)]
            start += len(batch)
            yield batch if wanted is None or wanted.all() else batch.filter(wanted)

    def table(self) -> pa.Table:
        return pa.Table.from_batches(self.batches())

    def sent(self, batch: pa.RecordBatch) -> list[dict[str, Any]]:
        return sent_fields(self.source, self.settings, batch)

    def select(self, study: Study, run: Run) -> np.ndarray:
        """Which of the rows the run codes."""
        if run.sample_size:
            return self._sample(run.sample_size, run.seed)
        if run.ids_file:
            return self._listed(Source(study.folder / run.ids_file))
        return np.ones(len(self.ids), bool)

    def holding(self, ids: Sequence[str]) -> np.ndarray:
        wanted = pa.array(ids, pa.string())
        return pc.is_in(self.ids, wanted).to_numpy(zero_copy_only=False)

    def _sample(self, size: int, seed: int) -> np.ndarray:
        ids = (id_ for chunk in self.ids.chunks for id_ in chunk.to_pylist())
        return self.holding(
            heapq.nsmallest(size, ids, key=lambda id_: sha256(f"{seed}:{id_}".encode()).digest())
        )

    @cached_property
    def _trimmed_ids(self) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(self.ids)

    def _listed(self, file: Source) -> np.ndarray:
        listed = tables.read_ids(file.path, self.settings.id_column)
        if not listed:
            raise StudyError(f"{file.path}: there are no ids. List one on each line.")
        ids = pa.array([id_ for id_, _ in listed], pa.string())
        exact, trimmed = pc.index_in(ids, self.ids), pc.index_in(ids, self._trimmed_ids)
        positions = pc.coalesce(exact, trimmed).to_pylist()
        chosen = np.zeros(len(self.ids), bool)
        problems = Problems()
        for (id_, line), position in zip(listed, positions, strict=True):
            place = f'{file.path}, line {line}: the id "{id_}"'
            if position is None:
                problems.append(f"{place} is not in {self.source.path}. Correct or remove it.")
            elif chosen[position]:
                problems.append(f"{place} is listed twice. Remove one.")
            else:
                chosen[position] = True
        problems.raise_any()
        return chosen


def input_columns(study: Study) -> list[str]:
    settings = study.config.input
    return [
        *([settings.id_column] if settings.id_column else []),
        *([settings.attachment.column] if settings.attachment else []),
        *settings.fields_sent.values(),
        *settings.columns_preserved,
        *study.config.evaluation.gold_columns.values(),
    ]


def read_rows(study: Study, extra: Sequence[str] = ()) -> Rows:
    """Read and check the whole table. `extra` columns come along, and are never sent."""
    settings = study.config.input
    source = source_of(study, settings.path, settings)
    columns = list(dict.fromkeys([*input_columns(study), *extra]))
    for name in {ID, POSITION} & set(columns) - {settings.id_column}:
        raise StudyError(f'{source.path}: the results need the name "{name}". Rename that column.')
    screen = Screen(study, source)
    spooled = _spooled(map(screen.apply, tables.scan(source, columns)))
    rows = Rows(source, settings, *spooled, screen.files, screen.dropped)
    kept = screen.first_occurrences(rows.batches)
    screen.bad.raise_any()
    if not screen.rows:
        raise StudyError(f"{source.path}: the table has no rows. Check the path and the sheet.")
    if not kept.all():
        with rows.spool:
            rows.spool, rows.ids = _spooled(rows.batches(kept))
    return rows


def _spooled(batches: Iterable[pa.RecordBatch]) -> tuple[IO[bytes], pa.ChunkedArray]:
    spool = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115 (it lives as long as the rows)
    writer, ids = None, []
    for batch in batches:
        writer = writer or pa.ipc.new_stream(spool, batch.schema)
        writer.write(batch)
        ids.append(batch[ID])
    return spool, pa.chunked_array(ids, pa.string())
