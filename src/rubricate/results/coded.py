"""A finished run's answers, read back from its folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rubricate.files import read_json
from rubricate.results.answered import answered_rows
from rubricate.results.conventions import MERGED, SUMMARY
from rubricate.study.labels import spell_nulls
from rubricate.study.schema import AnswerField, fields_from_json
from rubricate.study.screen import ID
from rubricate.study.tables.values import Column

ANSWERED = "answered\t"


@dataclass(frozen=True)
class Coded:
    table: pa.Table
    fields: dict[str, AnswerField]
    summary: dict[str, Any]

    @property
    def ids(self) -> pa.ChunkedArray:
        return self.table[ID]

    @property
    def statuses(self) -> pa.ChunkedArray:
        """Null for a row that the run does not have."""
        return self.table["status"]

    def labels(self, field: str) -> pa.ChunkedArray:
        return self.table[self.fields[field].column]

    def answered(self, field: str) -> np.ndarray:
        """Where the field has an answer. In a valid reply, null is one."""
        return self.table[ANSWERED + field].fill_null(False).to_numpy()

    def measured(self, field: AnswerField) -> pa.ChunkedArray:
        """The labels to hold against those of this gold field."""
        labels = self.labels(field.name)
        return spell_nulls(labels, self.answered(field.name)) if field.counts_null else labels

    def for_ids(self, ids: Column) -> Self:
        """One row for each id, in their order; all null where the run lacks it."""
        return replace(self, table=self.table.take(pc.index_in(ids, self.ids)))


def read_coded(folder: Path, also: Sequence[str] = ()) -> Coded:
    """The ids, statuses and answers, and those of the columns `also` that the run kept."""
    summary = read_json(folder / SUMMARY)
    fields = fields_from_json(summary["fields"])
    file = pq.ParquetFile(folder / MERGED)
    wanted = [ID, "status", *(field.column for field in fields.values()), *also]
    columns = [name for name in dict.fromkeys(wanted) if name in file.schema_arrow.names]
    table = file.read(columns)
    for name, field in fields.items():
        table = table.append_column(ANSWERED + name, pa.array(answered_rows(table, field.column)))
    return Coded(table, fields, summary)
