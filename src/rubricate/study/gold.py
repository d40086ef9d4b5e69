"""The gold set: human labels for some of the input's rows, each row in one split.

Where to get it:

- In a step, take `results/gold/gold.parquet` as an input and call `Gold.load(path)`. It is small,
  and the input is not read again.
- In a command, `store.splits.load_gold(study, rows)` reads the user's tables and gives each row
  its split. It writes nothing; the `gold` step stores new splits.

Using it, with `gold.of_split(gold.holdout).settled("topic")` as the rows to estimate errors from:

- `ids`, `splits` and `probabilities` have one entry for each row, in input order.
- `labels(field)` is typed as in a merged table, and null if the row has none or it is unsettled.
- `coders(field)` holds each coder's own labels.
- `results.codes.encode(gold.fields[field], column)` turns any of these columns, or a run's, into
  the arrays that `rubricate.stats` takes.

Gold may come in waves, as `gold.path` may list tables. To make drawn rows holdout rows with known
probabilities, call `store.splits.place_drawn` before their labels exist. A table may be wide, with
a column for each coder, or long, with `gold.coder_column`.
"""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rubricate.files import replacing
from rubricate.study.codebook import fold
from rubricate.study.schema import AnswerField, fields_from_json
from rubricate.study.screen import ID

SPLIT, PROBABILITY, DRAWN = "split", "probability", "drawn"
LABEL, SETTLED_BY, CODER, TEXT = "label", "settled_by", "coder", "text"
UNSETTLED = "unsettled"


def column_name(*parts: str) -> str:
    return "\t".join(parts)


@dataclass(frozen=True)
class Gold:
    table: pa.Table
    fields: dict[str, AnswerField]
    holdout: str

    def __len__(self) -> int:
        return len(self.table)

    @property
    def ids(self) -> pa.ChunkedArray:
        return self.table[ID]

    @property
    def splits(self) -> np.ndarray:
        return self.table[SPLIT].to_numpy()

    @property
    def probabilities(self) -> np.ndarray:
        """Each row's chance of being drawn: stored, or from `gold.probability_column`; else NaN."""
        return self.table[PROBABILITY].to_numpy()

    @property
    def drawn(self) -> np.ndarray:
        """Which rows were placed by `place_drawn`, and so were never split."""
        return self.table[DRAWN].to_numpy()

    @property
    def weights(self) -> np.ndarray | None:
        """Inverse probabilities, if any. Beside drawn rows, the others stand for themselves."""
        unknown = np.isnan(self.probabilities)
        return None if unknown.all() else np.where(unknown, 1, 1 / self.probabilities)

    @property
    def texts(self) -> dict[str, pa.ChunkedArray]:
        """The sent fields."""
        return self._under(TEXT)

    @cached_property
    def folded_texts(self) -> list[tuple[str, ...]]:
        """Each row's sent cells, in the form in which two copies of a text are equal."""
        columns = [column.to_pylist() for column in self.texts.values()]
        rows = zip(*columns, strict=True) if columns else [()] * len(self)
        return [tuple(filter(None, (fold(cell) for cell in row if cell))) for row in rows]

    def labels(self, field: str) -> pa.ChunkedArray:
        return self.table[column_name(LABEL, field)]

    def coders(self, field: str) -> dict[str, pa.ChunkedArray]:
        return self._under(CODER, field)

    def settled_by(self, field: str) -> np.ndarray:
        """Where coders disagree: `adjudication`, `majority` or `unsettled`. Elsewhere empty."""
        return self.table[column_name(SETTLED_BY, field)].to_numpy()

    def where(self, mask: np.ndarray) -> Self:
        return replace(self, table=self.table.filter(pa.array(mask, pa.bool_())))

    def of_split(self, split: str) -> Self:
        return self.where(self.splits == fold(split))

    def settled(self, field: str) -> Self:
        """The rows that have a label for this field."""
        return self.where(self.labels(field).is_valid().to_numpy())

    def with_column(self, name: str, values: np.ndarray | pa.Array) -> Self:
        position = self.table.schema.get_field_index(name)
        column = pa.array(values, self.table[name].type)
        return replace(self, table=self.table.set_column(position, name, column))

    def _under(self, *parts: str) -> dict[str, pa.ChunkedArray]:
        start = column_name(*parts, "")
        names = [name for name in self.table.column_names if name.startswith(start)]
        return {name.removeprefix(start): self.table[name] for name in names}

    def save(self, path: Path) -> None:
        fields = json.dumps([asdict(field) for field in self.fields.values()])
        table = self.table.replace_schema_metadata({"fields": fields, "holdout": self.holdout})
        with replacing(path) as scratch:
            pq.write_table(table, scratch)

    @classmethod
    def load(cls, path: Path) -> Self:
        table = pq.ParquetFile(path).read()
        facts = table.schema.metadata
        return cls(
            table, fields_from_json(json.loads(facts[b"fields"])), facts[b"holdout"].decode()
        )
