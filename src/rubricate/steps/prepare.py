"""Table, codebook and prompts to a run's plan. Of the store, it needs only gold splits."""

import shutil
from pathlib import Path

from rubricate.dispatch.plan import Plan
from rubricate.dispatch.planning import make_plan
from rubricate.errors import Problems
from rubricate.protocol.define import define
from rubricate.reports.review import write_review
from rubricate.steps.freshness import ANSWERED
from rubricate.steps.job import Job
from rubricate.steps.signature import config_slice, signature
from rubricate.store.splits import Selector
from rubricate.study.model import Run, Study
from rubricate.study.placebo import rows_shown
from rubricate.study.rows import read_rows


def run(job: Job) -> None:
    study, runs = job.study, job.runs
    plans = make_plans(study, runs, [run.folder for run in runs], Problems())
    for run in runs:
        plan = plans[run.name]
        remove_results(run)
        write_review(study, run, plan, config_slice(study, run))
        plan.mark_complete()


def make_plans(
    study: Study, runs: list[Run], folders: list[Path], problems: Problems
) -> dict[str, Plan]:
    """Raises `problems` together with all that it finds."""
    # Taken before anything is read, so that an edit made meanwhile is noticed.
    signatures = {run.name: signature(study, run) for run in runs}
    rows, plans = None, {}
    with problems.gather():
        rows = read_rows(study)
    selector = rows and Selector(study, rows)
    for run, folder in zip(runs, folders, strict=True):
        definition = selected = None
        with problems.gather():
            definition = define(study, run.protocol)
        with problems.gather():
            selected = selector.select(run) if selector else None
        if rows and definition and selected is not None:
            with problems.gather():
                shown = rows_shown(study, rows, run)
                plans[run.name] = make_plan(
                    study, run, definition, shown, selected, folder, signatures[run.name]
                )
    problems.raise_any()
    return plans


def remove_results(run: Run) -> None:
    """They would otherwise outlive a run that is left unfinished."""
    shutil.rmtree(run.folder / "outputs", ignore_errors=True)
    reports = ("run_reports/run_summary.json", "run_reports/audit.json", ANSWERED)
    for name in ("provisional.csv", "raw_responses/responses.jsonl", *reports):
        (run.folder / name).unlink(missing_ok=True)
