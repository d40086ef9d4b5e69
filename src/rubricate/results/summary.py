"""Counts and checks of a merged run."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.dispatch.plan import DROPPED, Plan
from rubricate.results.answered import answered_rows
from rubricate.results.columns import NOT_VOTED, Layout
from rubricate.study.labels import BLANK, gold_vocabulary, spelling
from rubricate.study.model import Study
from rubricate.study.rows import source_of
from rubricate.study.schema import AnswerField
from rubricate.study.screen import ID, POSITION
from rubricate.study.tables import LINE

MOST_COUNTED, BINS = 40, 12


def statuses(merged: pa.Table) -> dict[str, int]:
    """`ok` first, and the reasons in alphabetical order."""
    counts = {
        item["values"]: item["counts"] for item in pc.value_counts(merged["status"]).to_pylist()
    }
    return {"ok": 0} | dict(sorted(counts.items()))


def label_counts(fields: list[AnswerField], merged: pa.Table) -> dict[str, list[tuple[str, int]]]:
    """For each field but free text, the commonest labels, or ranges of numbers, with their rows."""
    counts = {}
    for field in fields:
        column = merged[field.column]
        values = (pc.list_flatten(column) if pa.types.is_list(column.type) else column).drop_null()
        if field.level not in NOT_VOTED and not pa.types.is_nested(values.type):
            unanswered = [("(no answer)", column.null_count)] * bool(column.null_count)
            counts[field.name] = _counts(field, values) + unanswered
    return counts


def _counts(field: AnswerField, values: pa.ChunkedArray) -> list[tuple[str, int]]:
    tallied = pc.value_counts(values)
    if field.family == "number" and len(tallied) > BINS * 2:
        # np.histogram refuses a range that is very wide or very narrow.
        numbers, steps = values.to_numpy().astype(float), np.linspace(0, 1, BINS + 1)
        edges = numbers.min() * (1 - steps) + numbers.max() * steps
        heights = np.bincount(np.searchsorted(edges[1:-1], numbers, "right"), minlength=BINS)
        return [(f"{edges[i]:.4g} to {edges[i + 1]:.4g}", int(n)) for i, n in enumerate(heights)]
    found = Counter[Any]()
    for item in tallied.to_pylist():
        found[item["values"]] += item["counts"]  # Arrow tells 0.0 from -0.0.
    known = (label for label in field.labels if not isinstance(label, dict | list))
    pairs = list((dict.fromkeys(known, 0) | dict(sorted(found.items()))).items())
    if field.level in ("nominal", "multi"):
        pairs.sort(key=lambda pair: -pair[1])
    counts, rest = [(spelling(label), n) for label, n in pairs[:MOST_COUNTED]], pairs[MOST_COUNTED:]
    return counts + [(f"({len(rest):,} others)", sum(n for _, n in rest))] * bool(rest)


def audit(
    plan: Plan, ids: pa.ChunkedArray, results: pa.Table, merged: pa.Table, layout: Layout
) -> dict[str, Any]:
    """The ids of the results against those of the snapshot."""
    rows = pc.index_in(results[ID], ids).fill_null(-1).to_numpy()
    known = rows >= 0
    slots = (
        rows.astype(np.int64) * plan.outline.replicates
        + results[layout.own("replicate")].to_numpy()
    )
    repeated = np.bincount(slots[known])[slots[known]] > 1
    valid = np.bincount(rows[known], minlength=len(ids)) > 0
    blank = pc.equal(merged["status"], "blank").to_numpy()
    faults = {
        "missing_record_ids": ids.filter(~valid & ~blank).to_pylist(),
        "unexpected_record_ids": results[ID].filter(~known).to_pylist(),
        "duplicate_result_ids": ids.take(np.unique(rows[known][repeated])).to_pylist(),
    }
    dropped = plan.folder / DROPPED
    return {
        "expected_records": len(ids),
        "valid_records": int(valid.sum()),
        **faults,
        "blank_record_ids": ids.filter(blank).to_pylist(),
        "dropped_rows": dropped.read_text("utf-8").splitlines() if dropped.exists() else [],
        "complete": not any(faults.values()),
    }


def evaluation_metrics(
    study: Study, fields: list[AnswerField], rows: pa.Table, merged: pa.Table
) -> dict[str, dict[str, Any]]:
    """Accuracy over the rows that have a gold label. One without an answer counts as wrong."""
    source = source_of(study, study.config.input.path, study.config.input)
    metrics = {}
    for field in fields:
        if column := study.config.evaluation.gold_columns.get(field.name):
            both = pa.table(
                {column: rows[column], POSITION: merged[field.column], LINE: rows[LINE]}
            )
            vocabulary = gold_vocabulary(field)
            gold, answers = (vocabulary.read(both, name, source) for name in (column, POSITION))
            if None in vocabulary.positions:
                nulls = answered_rows(merged, field.column) & (answers == BLANK)
                answers[nulls] = vocabulary.positions[None]
            n = int(np.sum(gold != BLANK))
            correct = int(np.sum((gold == answers) & (gold >= 0)))
            metrics[field.name] = {
                "n": n,
                "correct": correct,
                "accuracy": correct / n if n else None,
            }
    return metrics
