"""Every problem of a study at once, and plans for commands that cannot wait for Snakemake."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rubricate.dispatch.plan import Plan
from rubricate.errors import Problems
from rubricate.steps.freshness import plan_is_fresh
from rubricate.study.model import Run, Study


@contextmanager
def current_plans(
    study: Study, runs: list[Run], problems: Problems | None = None
) -> Iterator[dict[str, Plan]]:
    """The plans in `results/` where they still hold, and passing ones where not."""
    stale = [run for run in runs if not plan_is_fresh(study, run)]
    with TemporaryDirectory(prefix="rubricate-") as scratch:
        made = {}
        if problems is not None:
            from rubricate.steps.guard import check_measures

            with problems.gather():
                check_measures(study, problems)
        if stale or problems is not None:
            from rubricate.steps.prepare import make_plans

            folders = [Path(scratch, str(number)) for number in range(len(stale))]
            made = make_plans(study, stale, folders, problems or Problems())
        yield {
            run.name: made.get(run.name) or Plan.read(run.folder, study.attachment_folder)
            for run in runs
        }


def examine(study: Study, problems: Problems) -> None:
    """Raise these problems together with all others."""
    with current_plans(study, list(study.runs.values()), problems):
        problems.raise_any()
