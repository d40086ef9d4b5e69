"""The input's rows with other texts in their sent cells, for a run with `texts_file`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from rubricate.errors import StudyError
from rubricate.study import tables
from rubricate.study.model import Run, Study
from rubricate.study.rows import Rows
from rubricate.study.screen import POSITION
from rubricate.study.tables import Source, as_text
from rubricate.study.text import read_text


@dataclass
class _Replaced(Rows):
    texts: dict[str, pa.Array]

    def batches(self, selected: np.ndarray | None = None) -> Iterator[pa.RecordBatch]:
        for batch in super().batches(selected):
            turns = batch[POSITION].to_numpy()
            cells = {name: texts.take(turns % len(texts)) for name, texts in self.texts.items()}
            yield pa.record_batch(dict(zip(batch.schema.names, batch.columns, strict=True)) | cells)


def rows_shown(study: Study, rows: Rows, run: Run) -> Rows:
    """The rows as this run's model sees them."""
    if not run.texts_file:
        return rows
    if rows.settings.attachment:
        message = "an attachment cannot be replaced by a text. Remove this run."
        raise StudyError(study.document.problem(("runs", run.name, "texts_file"), message))
    columns = list(dict.fromkeys(rows.settings.fields_sent.values()))
    texts = _read_texts(study.folder / run.texts_file, columns)
    return _Replaced(rows.source, rows.settings, rows.spool, rows.ids, {}, rows.dropped, texts)


def _read_texts(path: Path, columns: list[str]) -> dict[str, pa.Array]:
    if path.suffix.lower() == ".txt" and len(columns) == 1:
        lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
        texts = {columns[0]: pa.array(lines, pa.string())}
    else:
        table = tables.read(Source(path), columns)
        texts = {name: as_text(table[name]).combine_chunks() for name in columns}
    if not len(texts[columns[0]]):
        raise StudyError(f"{path}: there are no texts. Add some.")
    return texts
