"""Every problem of a study at once, and plans for commands that cannot wait for Snakemake."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from rubricate.dispatch.plan import Plan
from rubricate.errors import Problems
from rubricate.protocol.definition import digest
from rubricate.steps.freshness import plan_is_fresh
from rubricate.study.model import Run, Study


@contextmanager
def current_plans(
    study: Study, runs: list[Run], problems: Problems | None = None, drafts: Path | None = None
) -> Iterator[dict[str, Plan]]:
    """The plans in `results/` where they still hold, and drafts where not. Drafts are removed
    afterwards, unless a folder is given to keep them in."""
    with nullcontext(drafts) if drafts else TemporaryDirectory(prefix="rubricate-") as scratch:
        folders = {
            run.name: run.folder
            if plan_is_fresh(study, run)
            else Path(scratch, digest(run.name.encode()))
            for run in runs
        }
        stale = [run for run in runs if not plan_is_fresh(study, run, folders[run.name])]
        if problems is not None:
            from rubricate.steps.guard import check_measures

            with problems.gather():
                check_measures(study, problems)
        if stale or problems is not None:
            from rubricate.steps.prepare import make_plans

            places = [folders[run.name] for run in stale]
            for plan in make_plans(study, stale, places, problems or Problems()).values():
                plan.mark_complete()
        yield {name: Plan.read(folder, study.attachment_folder) for name, folder in folders.items()}


def examine(study: Study, problems: Problems) -> None:
    """Raise these problems together with all others."""
    with current_plans(study, list(study.runs.values()), problems):
        problems.raise_any()
