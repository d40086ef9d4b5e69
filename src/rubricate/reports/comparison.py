"""`results/comparisons/NAME/`: how far runs agree, and the rows on which they do not."""

from dataclasses import dataclass, replace
from itertools import combinations
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.files import write_json
from rubricate.reports.agreement import Judge, Side
from rubricate.reports.scoring import Row, columns_of
from rubricate.reports.tuning import with_texts
from rubricate.results.coded import Coded
from rubricate.results.codes import encode_all
from rubricate.results.write import write_csv, write_rows
from rubricate.study.schema import AnswerField
from rubricate.study.screen import ID
from rubricate.study.tables import as_text

SHARED_NOTE = (
    '"{0}" and "{1}" share {2:,} answers through the store. These are no evidence of agreement, '
    "and are not counted. To ask afresh, give one of the runs another `draw`."
)


@dataclass
class Joined:
    """Runs with one row for each id that any of them has."""

    runs: dict[str, Coded]
    ids: pa.Array

    def __post_init__(self) -> None:
        self.runs = {name: run.for_ids(self.ids) for name, run in self.runs.items()}
        self.has = {
            name: np.any([run.answered(field) for field in run.fields], axis=0)
            for name, run in self.runs.items()
        }

    def share_answers(self, a: str, b: str) -> bool:
        first, second = (
            [self.runs[name].summary.get(key) for key in ("fingerprint", "draw")] for name in (a, b)
        )
        return first == second


def write_comparison(
    folder: Path,
    runs: dict[str, Coded],
    fields: list[AnswerField],
    tolerance: dict[str, float],
    sent: list[str],
) -> Row:
    chunks = [chunk for run in runs.values() for chunk in run.ids.cast(pa.string()).chunks]
    joined = Joined(runs, pc.unique(pa.chunked_array(chunks, pa.string())))
    metrics, pairs = {}, []
    in_all = np.all(list(joined.has.values()), axis=0)
    differs = np.any(list(joined.has.values()), axis=0) & ~in_all
    for field in fields:
        judge = Judge(field, tolerance.get(field.name, 0))
        columns = [run.labels(field.name) for run in joined.runs.values()]
        sides = {
            name: Side(codes, run.answered(field.name))
            for (name, run), codes in zip(
                joined.runs.items(), encode_all(field, columns), strict=True
            )
        }
        for a, b in combinations(sides, 2):
            same = judge.same(sides[a].codes, sides[b].codes)
            differs |= ~same | (sides[a].answered != sides[b].answered)
            found = judge.pair(*_independent(joined, {a: sides[a], b: sides[b]}))
            pairs.append({"field": field.name, "run_a": a, "run_b": b} | found)
        two = found if len(sides) == 2 else {}
        metrics[field.name] = (
            {"level": field.level} | two | judge.group(_independent(joined, sides))
        )

    a, b, *_ = runs
    shared = {
        pair: joined.has[pair[0]] & joined.has[pair[1]]
        for pair in combinations(runs, 2)
        if joined.share_answers(*pair)
    }
    holders = np.sum(list(joined.has.values()), axis=0)
    only = {name: int(np.sum(has & (holders == 1))) for name, has in joined.has.items()}
    summary: Row = {
        "run_a": a,
        "run_b": b,
        "generated_at": max(r.summary.get("answered_at") or "" for r in runs.values()) or None,
        "shared_records": int(in_all.sum()),
        "only_run_a": only[a],
        "only_run_b": only[b],
        "disagreement_rows": int(differs.sum()),
        "metrics": metrics,
        "runs": list(runs),
        "only_in": only,
        "without_answer": {
            name: len(runs[name].ids) - int(h.sum()) for name, h in joined.has.items()
        },
        "shared_answers": int(np.any(list(shared.values()), axis=0).sum()),
        "notes": [
            SHARED_NOTE.format(*pair, rows.sum()) for pair, rows in shared.items() if rows.any()
        ],
    }
    summary |= _drift(runs, summary["notes"])
    write_json(folder / "comparison.json", _without_nan(summary))
    write_rows(pairs, folder / "pairs.csv", columns_of(pairs, ["field", "run_a", "run_b"]))
    write_csv(_disagreements(joined, fields, sent).filter(differs), folder / "disagreements.csv")
    return summary


def _drift(runs: dict[str, Coded], notes: list[str]) -> Row:
    """Whether another version answered. Null unless the runs are draws of one protocol."""
    served = {name: run.summary.get("models_returned", []) for name, run in runs.items()}
    protocols, draws = ({r.summary.get(k) for r in runs.values()} for k in ("fingerprint", "draw"))
    changed = None
    if len(protocols) == 1 and len(draws) > 1 and all(served.values()):
        changed = len({*map(frozenset, served.values())}) > 1
    if changed:
        versions = "; ".join(f'{", ".join(models)} in "{name}"' for name, models in served.items())
        notes = [*notes, f"The served model version has changed: {versions}."]
    return {"notes": notes, "models_returned": served, "served_model_changed": changed}


def _independent(joined: Joined, sides: dict[str, Side]) -> list[Side]:
    """The sides, with an answer that several runs share kept for the first of them only."""
    kept = dict(sides)
    for a, b in combinations(sides, 2):
        if joined.share_answers(a, b):
            kept[b] = replace(kept[b], answered=kept[b].answered & ~sides[a].answered)
    return list(kept.values())


def _disagreements(joined: Joined, fields: list[AnswerField], sent: list[str]) -> pa.Table:
    """Two runs are `a` and `b`, as in kllm-batch. More go by their names."""
    runs, two = joined.runs, len(joined.runs) == 2
    suffixes = dict(zip(runs, "ab" if two else runs, strict=True))
    columns = {ID: joined.ids}
    for name, run in runs.items():
        columns |= {f"{field.name}_{suffixes[name]}": run.labels(field.name) for field in fields}
    if two:
        left, right = joined.has.values()
        columns["_merge"] = pa.array(["", "left_only", "right_only", "both"]).take(left + 2 * right)
    for name, run in runs.items():
        column = f"status_{suffixes[name]}"
        columns[f"_{column}" if column in columns else column] = run.statuses
    texts = {}
    for name in sent:
        copies = [run.table[name] for run in runs.values() if name in run.table.column_names]
        if copies and not any(name in run.fields for run in runs.values()):
            texts[name] = pc.coalesce(*map(as_text, copies))
    return with_texts(columns, texts)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    return None if isinstance(value, float) and isnan(value) else value
