"""Columns of labels made elsewhere to the merged tables and summaries of runs."""

from rubricate.errors import Problems
from rubricate.files import write_json, write_text
from rubricate.protocol.packing import encode
from rubricate.results.imported import read_imported
from rubricate.results.snapshot import write_tables
from rubricate.steps.freshness import remember_import
from rubricate.steps.job import Job
from rubricate.steps.signature import imported_signature
from rubricate.study.rows import read_rows


def run(job: Job) -> None:
    read_from = imported_signature(job.study)  # Taken first, so that an edit meanwhile is noticed.
    rows, problems = read_rows(job.study), Problems()
    for run in job.study.imported.values():
        with problems.gather():
            imported = read_imported(job.study, rows, run)
            write_tables(run.folder / "outputs/merged", [imported.merged])
            write_json(run.folder / "run_reports/run_summary.json", imported.summary)
            failures = run.folder / "outputs/failures.jsonl"
            write_text(failures, "".join(f"{encode(one).decode()}\n" for one in imported.failures))
            remember_import(run, read_from)
            counts = ", ".join(
                f"{n:,} {status}" for status, n in imported.summary["statuses"].items()
            )
            listing = f" Cells that are no label are in {failures}." if imported.failures else ""
            if absent := len(rows.ids) - len(imported.merged):
                listing += (
                    f" It lacks {absent:,} rows of the input: a score counts those as wrong, "
                    "and an estimate is about the others."
                )
            job.closing_lines.append(
                f"{run.name}: {len(imported.merged):,} rows: {counts}.{listing}"
            )
    problems.raise_any()
