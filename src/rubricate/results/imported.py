"""Labels made elsewhere, as the merged table of a run."""

from dataclasses import asdict, dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from rubricate.errors import Problems, StudyError
from rubricate.protocol.definition import digest
from rubricate.results.answered import marking
from rubricate.results.columns import Layout
from rubricate.results.summary import evaluation_metrics, label_counts, statuses
from rubricate.study.gold_tables import answer_fields_named
from rubricate.study.labels import BLANK, UNKNOWN, Vocabulary
from rubricate.study.linking import Linked, link, rows_at
from rubricate.study.model import ImportedRun, Run, Study
from rubricate.study.rows import Rows, source_of
from rubricate.study.screen import ID
from rubricate.study.sections import TableFile
from rubricate.study.tables import LINE


@dataclass
class Imported:
    merged: pa.Table
    failures: list[dict[str, Any]]
    summary: dict[str, Any]


def fingerprint(run: ImportedRun) -> str:
    """Runs of the same columns are the same run."""
    return run.identity or digest(msgspec.json.encode([run.path, run.columns], order="sorted"))


def _link(study: Study, rows: Rows, run: ImportedRun) -> Linked:
    source = source_of(study, run.path, TableFile()) if run.path else None
    return link(rows, source, run.id_column, list(run.columns.values()))


def positions_of(study: Study, rows: Rows, run: Run | ImportedRun) -> np.ndarray:
    """Where the rows of any run are in the input, before it has been run."""
    if isinstance(run, Run):
        return np.flatnonzero(rows.select(study, run))
    return np.unique(_link(study, rows, run).positions) if run.path else np.arange(len(rows.ids))


def read_imported(study: Study, rows: Rows, run: ImportedRun) -> Imported:
    """A blank cell is `missing`, and one that is no label `invalid`, as a model's reply is."""
    answer_fields_named(study, ("runs", run.name, "columns"), list(run.columns))
    fields = study.fields_of(run)
    linked = _link(study, rows, run)
    linked.report_repeats()
    linked.bad.raise_any()
    if not len(linked.table):
        raise StudyError(f"{linked.source.path}: the table has no rows. Check the path.")
    order = np.argsort(linked.positions)
    answers, given, failures, problems = {}, {}, [], Problems()
    blank, unknown = np.zeros((2, len(order)), bool)
    for name, column in run.columns.items():
        with problems.gather():
            vocabulary = Vocabulary(fields[name])
            codes = vocabulary.read(linked.table, column, linked.source)
            failures += _failures(linked, column, vocabulary, codes)
            answers[fields[name].column] = vocabulary.values(codes[order])
            given[fields[name].column] = codes[order] >= 0
            blank |= codes[order] == BLANK
            unknown |= codes[order] == UNKNOWN
    problems.raise_any()
    status = pa.array(["ok", "missing", "invalid"]).take(np.where(unknown, 2, blank))

    inputs = rows_at(rows, linked.positions)
    layout = Layout(list(fields.values()), 1, study.config)
    merged = pa.table(
        {ID: inputs[ID]} | layout.input_columns(inputs) | answers | {"status": status}
    )
    merged = marking(merged, given)
    summary = {
        "run": run.name,
        "columns": run.columns,
        "fingerprint": fingerprint(run),
        "fields": [asdict(field) for field in fields.values()],
        "rows": len(inputs),
        "statuses": statuses(merged),
        "label_counts": label_counts(list(fields.values()), merged),
        "evaluation_metrics": evaluation_metrics(study, list(fields.values()), inputs, merged),
    }
    return Imported(merged, failures, summary)


def _failures(
    linked: Linked, column: str, vocabulary: Vocabulary, codes: np.ndarray
) -> list[dict[str, Any]]:
    """A column that is mostly not labels was made with another codebook, and is refused."""
    unknown = np.flatnonzero(codes == UNKNOWN).tolist()
    cells, lines = linked.table[column], linked.table[LINE]
    if len(unknown) > np.sum(codes >= 0):
        raise StudyError(
            f"{linked.source.place(lines[unknown[0]].as_py())}: {column} "
            f"{vocabulary.complaint(cells, unknown[0])} Most of the column is like this. "
            "Recode it, or correct the codebook."
        )
    return [
        {
            ID: linked.ids[row].as_py(),
            "status": "invalid",
            "message": f"{column} {vocabulary.complaint(cells, row)}",
        }
        for row in unknown
    ]
