"""The input table, checked: each row's id, what is sent of it, and which rows a run selects."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.errors import Problems, StudyError
from rubricate.study import tables
from rubricate.study.attachments import FileFacts, inspect
from rubricate.study.config import Input, TableFile
from rubricate.study.model import Run, Study
from rubricate.study.tables import LINE, Source, as_text
from rubricate.study.tables.source import BadRows

ID, POSITION, BLANK = "record_id", "source_row", "__blank__"
KEEP_JSON_TYPES = ("parquet", "jsonl", "json")
IN_MEMORY_BYTES = 64_000_000

_encode = msgspec.json.Encoder(enc_hook=str).encode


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
        return _sent(self.source, self.settings, batch)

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
    screen = _Screen(study, source, BadRows(source))
    spool = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115 (it lives as long as the rows)
    writer, ids = None, []
    for batch in tables.scan(source, columns):
        kept = screen.apply(batch)
        writer = writer or pa.ipc.new_stream(spool, kept.schema)
        writer.write(kept)
        ids.append(kept[ID])
    screen.bad.raise_any()
    if not screen.position:
        raise StudyError(f"{source.path}: the table has no rows. Check the path and the sheet.")
    all_ids = pa.chunked_array(ids, pa.string())
    return Rows(source, settings, spool, all_ids, screen.files, screen.dropped)


def _sent(source: Source, settings: Input, batch: pa.RecordBatch) -> list[dict[str, Any]]:
    typed = source.kind in KEEP_JSON_TYPES
    names = list(settings.fields_sent)
    columns = [_cells(batch[column], typed) for column in settings.fields_sent.values()]
    if len(names) == 1:
        return [{names[0]: cell} for cell in columns[0]]
    rows = zip(*columns, strict=True) if columns else [()] * len(batch)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _cells(column: pa.Array, typed: bool) -> list[Any]:
    text = as_text(column)
    is_json = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_nested)
    if typed and any(holds(column.type) for holds in is_json):
        return [msgspec.json.decode(cell) if _is_json(cell) else cell for cell in text.to_pylist()]
    return text.to_pylist()


def _is_json(cell: str | None) -> bool:
    return cell is not None and cell not in ("inf", "-inf")


def _is_blank(column: pa.Array) -> np.ndarray:
    return pc.utf8_is_space(as_text(column)).fill_null(True).to_numpy(zero_copy_only=False)


@dataclass
class _Screen:
    """Checks batch after batch, remembering the ids and contents that it has met."""

    study: Study
    source: Source
    bad: BadRows
    position: int = 0
    id_lines: dict[str, int] = field(default_factory=dict)
    content_lines: dict[bytes, int] = field(default_factory=dict)
    repeats: dict[bytes, int] = field(default_factory=dict)
    files: dict[str, FileFacts] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        settings = self.study.config.input
        lines = batch[LINE].to_pylist()
        blank = self._check_cells(batch)
        compares = settings.fields_sent or settings.attachment or not settings.id_column
        contents = self._contents(batch, lines) if compares else []
        if settings.id_column:
            ids = as_text(batch[settings.id_column])
            self._report(batch, _is_blank(ids), f"{settings.id_column} is empty. Give it an id.")
        else:
            ids = pa.array(map(self._generated_id, contents), pa.string())
        kept = self._first_occurrences(ids.to_pylist(), contents, blank.tolist(), lines)
        positions = np.arange(self.position, self.position + len(batch))
        self.position += len(batch)
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        batch = pa.record_batch(columns | {ID: ids, POSITION: positions, BLANK: blank})
        return batch if all(kept) else batch.filter(kept)

    def _report(self, batch: pa.RecordBatch, faulty: Any, problem: str) -> None:
        for line in batch[LINE].filter(faulty).to_pylist():
            self.bad.add(line, problem)

    def _check_cells(self, batch: pa.RecordBatch) -> np.ndarray:
        """Returns which rows have nothing to send."""
        settings = self.study.config.input
        blank = np.ones(len(batch), bool)
        if settings.attachment:
            blank = _is_blank(batch[settings.attachment.column])
        for name, column in settings.fields_sent.items():
            empty = _is_blank(batch[column])
            blank = blank & empty
            if name in settings.required_fields:
                remedy = f"Fill it in, or remove {name} from input.required_fields."
                self._report(batch, empty, f"{column} is empty. {remedy}")
            limit = settings.field_limits.get(name)
            if limit and limit.max_characters and limit.overflow == "error":
                self._report(
                    batch,
                    pc.greater(pc.utf8_length(as_text(batch[column])), limit.max_characters),
                    f"{column} is longer than {limit.max_characters:,} characters. Shorten it, "
                    f"raise input.field_limits.{name}, or set its `overflow: truncate`.",
                )
        return blank

    def _contents(self, batch: pa.RecordBatch, lines: list[int]) -> list[bytes]:
        settings = self.study.config.input
        contents: list[Any] = _sent(self.source, settings, batch)
        if settings.attachment:
            names = as_text(batch[settings.attachment.column]).to_pylist()
            contents = list(zip(contents, map(self._file_hash, names, lines), strict=True))
        return [sha256(_encode(content)).digest()[:16] for content in contents]

    def _file_hash(self, name: str | None, line: int) -> str | None:
        if not name or name.isspace():
            return None
        if name not in self.files:
            try:
                self.files[name] = inspect(self.study.attachment_folder or self.study.folder, name)
            except StudyError as error:
                self.bad.add(line, str(error))
                return name
        return self.files[name].sha256

    def _generated_id(self, content: bytes) -> str:
        count = self.repeats[content] = self.repeats.get(content, 0) + 1
        return f"gen_{content.hex()[:24]}" + (f"-{count}" if count > 1 else "")

    def _first_occurrences(
        self, ids: list[str], contents: list[bytes], blank: list[bool], lines: list[int]
    ) -> list[bool]:
        policy = self.study.config.input.duplicates
        compares = bool(contents) and policy != "share"
        kept = [True] * len(ids)
        for at, (id_, line) in enumerate(zip(ids, lines, strict=True)):
            if id_ in self.id_lines:
                first, same = self.id_lines[id_], "id"
            elif compares and not blank[at] and contents[at] in self.content_lines:
                first, same = self.content_lines[contents[at]], "content"
            else:
                if id_ is not None:
                    self.id_lines[id_] = line
                if compares:
                    self.content_lines[contents[at]] = line
                continue
            earlier = self.source.place(first).rpartition(", ")[2]
            problem = f'the row with id "{id_}" has the same {same} as {earlier}.'
            kept[at] = False
            if policy == "keep_first":
                self.dropped.append(f"{self.source.place(line).rpartition(', ')[2]}: {problem}")
            else:
                self.bad.add(line, f"{problem} {REMEDIES[same]}")
        return kept


REMEDIES = {
    "id": "Give each row its own id, or set `input.duplicates: keep_first` to drop this one.",
    "content": "Set `input.duplicates: share` to give both one answer, or `keep_first` to drop it.",
}
