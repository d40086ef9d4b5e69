"""Other columns about the input's rows: in the input itself, or in a table joined by id."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.study import tables
from rubricate.study.codebook import fold
from rubricate.study.config import Input
from rubricate.study.rows import Rows
from rubricate.study.screen import ID
from rubricate.study.tables import LINE, Source, as_text
from rubricate.study.tables.source import BadRows


@dataclass
class Linked:
    source: Source
    table: pa.Table
    positions: np.ndarray
    """Where each row of `table` is among the input's rows."""
    ids: pa.ChunkedArray
    bad: BadRows
    among_copies: np.ndarray
    """The rows that were joined by a text which the input has several times."""

    def report(self, row: int, problem: str) -> None:
        self.bad.add(self.table[LINE][row].as_py(), f'id "{self.ids[row]}": {problem}')

    def report_repeats(self, within: np.ndarray | int = 0) -> None:
        """Report each row whose id, and number in `within`, an earlier row has."""
        keys = self.positions + within * (self.positions.max(initial=0) + 1)
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        for row in np.flatnonzero(first[group] != np.arange(len(keys))).tolist():
            earlier = self.source.place(self.table[LINE][first[group[row]]].as_py())
            self.report(row, f"{earlier.rpartition(', ')[2]} has this id too. Keep one of them.")


def link(
    rows: Rows,
    source: Source | None,
    id_column: str | None,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    coder_column: str | None = None,
) -> Linked:
    """Read these columns. Rows with an unknown id are left out, and reported to `bad`."""
    if source is None or (source == rows.source and not id_column):
        source = rows.source
        table = tables.read(source, columns, optional)
        found = pc.index_in(table[LINE], pa.chunked_array(batch[LINE] for batch in rows.batches()))
        bad, copied = BadRows(source), np.zeros(len(rows.ids), bool)
    else:
        table, found, bad, copied = _by_key(
            rows, source, id_column, columns, optional, coder_column
        )
    positions = found.drop_null().to_numpy().astype(np.int64)
    table, ids = table.filter(found.is_valid()), rows.ids.take(positions)
    return Linked(source, table, positions, ids, bad, copied[positions])


def rows_at(rows: Rows, positions: np.ndarray) -> pa.Table:
    """These rows of the input, in its order."""
    selected = np.zeros(len(rows.ids), bool)
    selected[positions] = True
    return pa.Table.from_batches(rows.batches(selected))


def key_columns(settings: Input, source: Source, id_column: str | None) -> tuple[list[str], bool]:
    """The columns that join a table to the input, and whether they are its sent cells."""
    key = id_column or settings.id_column or ID
    if not id_column and ID in (names := tables.header(source)) and key not in names:
        return [ID], False
    if not (id_column or settings.id_column) and settings.fields_sent and ID not in names:
        return list(settings.fields_sent.values()), True
    return [key], False


def _by_key(
    rows: Rows,
    source: Source,
    id_column: str | None,
    columns: Sequence[str],
    optional: Sequence[str],
    coder_column: str | None,
) -> tuple[pa.Table, pa.ChunkedArray, BadRows, np.ndarray]:
    """Join by id or, where neither table has ids, by the sent cells."""
    keys, by_content = key_columns(rows.settings, source, id_column)
    known = pa.chunked_array(_key(b, keys) for b in rows.batches()) if by_content else rows.ids
    table = tables.read(source, [*keys, *columns], optional)
    given = _key(table, keys)
    found = pc.index_in(given, known)
    if found.null_count:
        trimmed = pc.utf8_trim_whitespace(given)
        known = pc.utf8_trim_whitespace(known)
        # Our own CSV files put an apostrophe before an id that looks like a formula.
        unguarded = pc.replace_substring_regex(trimmed, "^'", "")
        found = pc.coalesce(found, pc.index_in(trimmed, known), pc.index_in(unguarded, known))

    bad, lost = BadRows(source), found.is_null()
    dropped = ", or was dropped from it as a duplicate" if rows.dropped else ""
    for line, key in zip(*(c.filter(lost).to_pylist() for c in (table[LINE], given)), strict=True):
        cause = f'"{key[:80]}" is not in {rows.source.path}{dropped}' if key.strip() else "is empty"
        bad.add(line, f"{keys[0]} {cause}. Correct the cell, or remove the row.")
    if not by_content:
        return table, found, bad, np.zeros(len(rows.ids), bool)
    first_copies = pc.index_in(known, known).to_numpy()
    coders = [name for name in table.column_names if name == coder_column]
    found = _over_copies(rows, first_copies, found, _key(table, coders) if coders else None)
    return table, found, bad, np.bincount(first_copies)[first_copies] > 1


def _over_copies(
    rows: Rows, first_copies: np.ndarray, firsts: pa.ChunkedArray, coders: pa.ChunkedArray | None
) -> pa.ChunkedArray:
    """A text that was drawn n times stands for n of its copies: the first, and others by lot."""
    lines, positions = defaultdict(list), firsts.fill_null(-1).to_numpy().copy()
    names = map(fold, coders.to_pylist()) if coders else repeat("")
    for line, key in enumerate(zip(positions.tolist(), names, strict=False)):
        lines[key].append(line)
    repeated = {key: own for key, own in lines.items() if len(own) > 1}
    copies = defaultdict(list)
    for at in np.flatnonzero(np.isin(first_copies, [first for first, _ in repeated])).tolist():
        copies[first_copies[at]].append(at)
    for (first, _), own in repeated.items():
        lot = sorted(copies[first][1:], key=lambda at: sha256(str(rows.ids[at]).encode()).digest())
        others = sorted(lot[: len(own) - 1])
        positions[own[1 : len(others) + 1]] = others
    return pa.chunked_array([pa.array(positions, mask=positions < 0)])


def _key(table: pa.Table | pa.RecordBatch, columns: Sequence[str]) -> pa.ChunkedArray:
    cells = [as_text(table[column]).fill_null("") for column in columns]
    return pc.binary_join_element_wise(*cells, "\t")
