"""One row for each selected row: its answer, voted on if there are replicates, or its reason."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.dispatch.plan import TRUNCATED, Plan
from rubricate.results.answered import marking
from rubricate.results.columns import Layout
from rubricate.results.snapshot import row_batches
from rubricate.study.screen import ID
from rubricate.study.tables import as_text

PENDING = "pending"


def merge(
    ids: pa.ChunkedArray,
    results: pa.Table,
    failures: Iterable[dict[str, Any]],
    layout: Layout,
    replicates: int,
) -> pa.Table:
    """The answer fields, their shares and `status`, for each of `ids`."""
    lines = np.full((len(ids), replicates), -1)
    rows = pc.index_in(results[ID], ids).to_numpy()
    lines[rows, results[layout.own("replicate")].to_numpy() - 1] = np.arange(len(results))
    answered = (lines >= 0).any(axis=1)
    chosen, shares = {}, {}
    tied, agreement = np.zeros(len(ids), bool), (lines >= 0).astype(np.int32)
    for field in layout.fields:
        if name := layout.shares.get(field.column):
            votes = _votes(_codes(results[field.column], field.level == "multi"), lines)
            top = votes.max(axis=1)
            leads = votes == top[:, None]
            tie = answered & (leads.sum(axis=1) > top)
            chosen[field.column] = np.where(tie, -1, _pick(lines, votes))
            shares[name] = pa.array(top / replicates, mask=~answered)
            tied |= tie
            agreement += leads
    # Texts cannot be voted on, so they come from the replicate that agrees most with the votes.
    typical = _pick(lines, agreement)
    columns = {}
    for field in layout.fields:
        line = chosen.get(field.column, typical)
        columns[field.column] = results[field.column].take(pa.array(line, mask=line < 0))
    reasons = {failure[ID]: failure["status"] for failure in failures}
    reason = pa.array(reasons.values(), pa.string()).take(
        pc.index_in(ids, pa.array(reasons, pa.string()))
    )
    status = pc.if_else(answered, pc.if_else(tied, "tied", "ok"), reason.fill_null(PENDING))
    given = {
        field.column: answered & (chosen.get(field.column, typical) >= 0) for field in layout.fields
    }
    return marking(pa.table(columns | shares | {"status": status}), given)


def _codes(column: pa.ChunkedArray, unordered: bool) -> np.ndarray:
    """Equal numbers for equal answers. Null is an answer too."""
    if unordered:
        sets = (
            None if item is None else sorted(set(map(str, item))) for item in column.to_pylist()
        )
        column = pa.chunked_array([pa.array(sets, pa.list_(pa.string()))])
    encoded = as_text(column).combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy()


def _votes(codes: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """For each answer, how many of its row's answers equal it; 0 where there is none."""
    given = np.append(codes, -1)[lines]
    votes = sum(given == given[:, [replicate]] for replicate in range(lines.shape[1]))
    return np.where(lines >= 0, votes, 0)


def _pick(lines: np.ndarray, merit: np.ndarray) -> np.ndarray:
    return lines[np.arange(len(lines)), merit.argmax(axis=1)]


def beside_inputs(plan: Plan, layout: Layout, answers: pa.Table) -> Iterator[pa.Table]:
    for span, rows in row_batches(plan):
        own = answers[span]
        cuts = {layout.own("truncated_fields"): rows[TRUNCATED]} if layout.may_truncate else {}
        yield pa.table(
            {ID: rows[ID]}
            | layout.input_columns(rows)
            | dict(zip(own.column_names, own.columns, strict=True))
            | cuts,
            metadata=answers.schema.metadata,
        )


def long_tables(ids: pa.ChunkedArray, answers: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    """For each list of objects, a table with a row for each object, at any depth."""
    columns = dict(zip(answers.column_names, answers.columns, strict=True))
    return _lists_among("", {ID: ids}, columns)


def _lists_among(
    prefix: str, keys: dict[str, Any], columns: dict[str, Any]
) -> Iterator[tuple[str, pa.Table]]:
    for name, column in columns.items():
        if pa.types.is_struct(column.type):
            yield from _lists_among(f"{prefix}{name}.", keys, _members(column))
        elif pa.types.is_list(column.type) and pa.types.is_struct(column.type.value_type):
            parents = pc.list_parent_indices(column).to_numpy()
            numbers = np.arange(len(parents)) - np.searchsorted(parents, parents) + 1
            own_keys = {key: value.take(parents) for key, value in keys.items()}
            own_keys[f"{name}_number"] = pa.array(numbers)
            members = _members(pc.list_flatten(column))
            renamed = {k + "_answer" * (k in own_keys): value for k, value in members.items()}
            yield f"{prefix}{name}", pa.table(own_keys | renamed)
            yield from _lists_among(f"{prefix}{name}.", own_keys, members)


def _members(objects: Any) -> dict[str, Any]:
    return dict(zip(objects.type.names, objects.flatten(), strict=True))
