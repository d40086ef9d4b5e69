"""Checking the rows of the input table: their cells, their files, and repeats among them."""

from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.errors import StudyError
from rubricate.study.attachments import FileFacts, inspect
from rubricate.study.config import Input
from rubricate.study.model import Study
from rubricate.study.tables import LINE, Source, as_text
from rubricate.study.tables.source import BadRows

ID, POSITION, BLANK = "record_id", "source_row", "__blank__"
KEEP_JSON_TYPES = ("parquet", "jsonl", "json")
REMEDIES = {
    "id": "Give each row its own id, or set `input.duplicates: keep_first` to drop this one.",
    "content": "Set `input.duplicates: share` to give both one answer, or `keep_first` to drop it.",
}

_encode = msgspec.json.Encoder(enc_hook=str).encode


def sent_fields(source: Source, settings: Input, batch: pa.RecordBatch) -> list[dict[str, Any]]:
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


def _hashes(values: list[Any]) -> np.ndarray:
    return np.fromiter(map(hash, values), np.int64, len(values))


def _repeated(batches: list[np.ndarray]) -> np.ndarray:
    hashes = np.concatenate(batches)
    ascending = np.sort(hashes)
    return np.isin(hashes, ascending[1:][ascending[1:] == ascending[:-1]])


class Screen:
    """Checks batch after batch. Quick hashes then show the few rows that may repeat another."""

    def __init__(self, study: Study, source: Source) -> None:
        self.source, self.settings = source, study.config.input
        self.bad = BadRows(source)
        self.rows = 0
        self.files: dict[str, FileFacts] = {}
        self.dropped: list[str] = []
        self._folder = study.attachment_folder or study.folder
        sends = self.settings.fields_sent or self.settings.attachment or not self.settings.id_column
        self._compares = bool(sends) and self.settings.duplicates != "share"
        self._id_hashes: list[np.ndarray] = []
        self._content_hashes: list[np.ndarray] = []
        self._generated = Counter[str]()

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Adds `ID`, `POSITION` and `BLANK`."""
        id_column, blank = self.settings.id_column, self._check_cells(batch)
        self._inspect_files(batch)
        contents = self._contents(batch) if self._compares or not id_column else []
        if id_column:
            ids = as_text(batch[id_column])
            self._report(batch, _is_blank(ids), f"{id_column} is empty. Give it an id.")
        else:
            ids = pa.array(map(self._generated_id, contents), pa.string())
        self._id_hashes.append(_hashes(ids.to_pylist()))
        self._content_hashes.append(_hashes(contents))
        positions = np.arange(self.rows, self.rows + len(batch))
        self.rows += len(batch)
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        return pa.record_batch(columns | {ID: ids, POSITION: positions, BLANK: blank})

    def _report(self, batch: pa.RecordBatch, faulty: Any, problem: str) -> None:
        for line in batch[LINE].filter(faulty).to_pylist():
            self.bad.add(line, problem)

    def _check_cells(self, batch: pa.RecordBatch) -> np.ndarray:
        """Returns which rows have nothing to send."""
        settings = self.settings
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

    def _file_names(self, batch: pa.RecordBatch) -> list[str | None]:
        attachment = self.settings.attachment
        names = as_text(batch[attachment.column]).to_pylist() if attachment else []
        return [name if name and not name.isspace() else None for name in names]

    def _inspect_files(self, batch: pa.RecordBatch) -> None:
        for name, line in zip(self._file_names(batch), batch[LINE], strict=False):
            if name and name not in self.files:
                try:
                    self.files[name] = inspect(self._folder, name)
                except StudyError as error:
                    self.bad.add(line.as_py(), str(error))

    def _contents(self, batch: pa.RecordBatch) -> list[bytes]:
        contents: Iterable[Any] = sent_fields(self.source, self.settings, batch)
        if self.settings.attachment:
            files, names = self.files, self._file_names(batch)
            hashes = (files[name].sha256 if name in files else name for name in names)
            contents = zip(contents, hashes, strict=True)
        return list(map(_encode, contents))

    def _generated_id(self, content: bytes) -> str:
        name = f"gen_{sha256(content).hexdigest()[:24]}"
        self._generated[name] += 1
        return name if self._generated[name] == 1 else f"{name}-{self._generated[name]}"

    def first_occurrences(
        self, batches_of: Callable[[np.ndarray], Iterable[pa.RecordBatch]]
    ) -> np.ndarray:
        """Which rows repeat no earlier one. `batches_of` gives chosen rows as `apply` did."""
        suspects = _repeated(self._id_hashes)
        if self._compares:
            suspects |= _repeated(self._content_hashes)
        kept = np.ones(self.rows, bool)
        id_lines: dict[str, int] = {}
        content_lines: dict[bytes, int] = {}
        for batch in batches_of(suspects) if suspects.any() else ():
            contents = self._contents(batch) if self._compares else [b""] * len(batch)
            cells = (batch[name].to_pylist() for name in (ID, POSITION, LINE, BLANK))
            for content, id_, position, line, blank in zip(contents, *cells, strict=True):
                mark = sha256(content).digest()[:16]
                if id_ in id_lines:
                    self._repeats(line, id_, "id", id_lines[id_])
                elif self._compares and not blank and mark in content_lines:
                    self._repeats(line, id_, "content", content_lines[mark])
                else:
                    if id_ is not None:
                        id_lines[id_] = line
                    content_lines[mark] = line
                    continue
                kept[position] = False
        return kept

    def _repeats(self, line: int, id_: str, same: str, first: int) -> None:
        place, earlier = (self.source.place(one).rpartition(", ")[2] for one in (line, first))
        problem = f'the row with id "{id_}" has the same {same} as {earlier}.'
        if self.settings.duplicates == "keep_first":
            self.dropped.append(f"{place}: {problem}")
        else:
            self.bad.add(line, f"{problem} {REMEDIES[same]}")
