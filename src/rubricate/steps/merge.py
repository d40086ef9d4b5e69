"""Valid answers and failures to one row for each selected row, with an audit and a summary."""

import re
from shlex import quote
from typing import Any

import msgspec
import pyarrow.parquet as pq

from rubricate.dispatch.plan import DROPPED
from rubricate.errors import dollars
from rubricate.files import read_json, write_json
from rubricate.results.columns import Layout
from rubricate.results.merged import beside_inputs, long_tables, merge
from rubricate.results.snapshot import read_columns, write_tables
from rubricate.results.summary import audit, evaluation_metrics, label_counts, statuses
from rubricate.steps.freshness import ANSWERED
from rubricate.steps.job import Job
from rubricate.study.model import Run
from rubricate.study.screen import ID
from rubricate.study.tables import LINE

UNFIT_FOR_FILE_NAMES = r"[^\w.-]"


def run(job: Job) -> None:
    for run in job.runs:
        summary = _merge(job, run)
        if not run.scored:
            job.closing_lines += closing_lines(job, run, summary)


def _merge(job: Job, run: Run) -> dict[str, Any]:
    plan, config, outputs = job.plan(run), job.study.config, run.folder / "outputs"
    outline = plan.outline
    layout = Layout(outline.fields, outline.replicates, config)
    rows = read_columns(plan, [ID, LINE, *config.evaluation.gold_columns.values()])
    needed = [ID, layout.own("replicate"), *(field.column for field in outline.fields)]
    results = pq.ParquetFile(outputs / "results.parquet").read(needed)
    with (outputs / "failures.jsonl").open("rb") as lines:
        answers = merge(
            rows[ID], results, map(msgspec.json.decode, lines), layout, outline.replicates
        )
    write_tables(outputs / "merged", beside_inputs(plan, layout, answers))
    for name, table in long_tables(rows[ID], answers):
        write_tables(outputs / f"long_{re.sub(UNFIT_FOR_FILE_NAMES, '_', name)}", [table])

    reports = run.folder / "run_reports"
    usage, manifest = read_json(reports / "usage.json"), read_json(run.folder / "manifest.json")
    write_json(
        run.folder / "manifest.json", manifest | {"models_returned": usage["models_returned"]}
    )
    write_json(reports / "audit.json", audit(plan, rows[ID], results, answers, layout))
    summary = {
        "run": run.name,
        "protocol": run.protocol.name,
        "fingerprint": outline.fingerprint,
        "draw": outline.draw,
        "model_requested": plan.definition.model,
        "execution": run.execution,
        "fields": msgspec.to_builtins(outline.fields),
        "rows": outline.rows,
        "statuses": statuses(answers),
        "truncated_rows": outline.truncated_rows,
        "dropped_rows": outline.dropped_rows,
        "replicates": outline.replicates,
        "answers": outline.keys,
        "answers_from_store": read_json(run.folder / ANSWERED)["answers_from_store"],
        **usage,
        "estimated_maximum_usd": manifest["cost_estimate"]["maximum_usd"],
        "label_counts": label_counts(outline.fields, answers),
        "evaluation_metrics": evaluation_metrics(job.study, outline.fields, rows, answers),
    }
    write_json(reports / "run_summary.json", summary)
    return summary


def closing_lines(job: Job, run: Run, summary: dict[str, Any]) -> list[str]:
    counts = summary["statuses"]
    failed = sum(count for status, count in counts.items() if status not in ("ok", "blank", "tied"))
    described = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    unpriced = summary["calls_cost_unknown"]
    lines = [
        f"{run.name}: {summary['rows']:,} rows: {described}. {summary['answers_from_store']:,} of "
        f"{summary['answers']:,} answers came from the store. "
        f"Cost: {dollars(summary['actual_usage_cost_usd'])}"
        + (f", and {unpriced:,} calls that reported no tokens." if unpriced else "."),
        f"  Result: {run.folder / 'outputs/merged.csv'}",
    ]
    if failed:
        lines.append(
            f"  {failed:,} {'row' if failed == 1 else 'rows'} failed: see failures.jsonl. "
            f"To ask again: rubricate retry {quote(run.name)}{job.study.config_flag}"
        )
    if summary["truncated_rows"]:
        lines.append(f"  {summary['truncated_rows']:,} rows were cut to input.field_limits.")
    if summary["dropped_rows"]:
        lines.append(
            f"  {summary['dropped_rows']:,} duplicates were dropped: {run.folder / DROPPED}"
        )
    return ["\n".join(lines)]
