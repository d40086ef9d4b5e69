"""What the report's and the package's rules need to know. Every `snakemake` pays for this."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from rubricate.errors import StudyError
from rubricate.steps.signature import file_states
from rubricate.steps.wiring.measures import READ, Measures, in_folders

PACKAGE = Path("results/replication")


class Publishing:
    def __init__(self, measures: Measures) -> None:
        self.measures, self.wiring, self.study = measures, measures.wiring, measures.study

    @property
    def report_inputs(self) -> list[str]:
        study, runs = self.study, self.study.all_runs
        # A change of provider that matters reaches the report through the runs.
        settings = study.config.model_dump(exclude={"providers", "budget", "runs"})
        notes = [study.root / "store" / "notes.jsonl"]
        stamps = self.measures.depending("report", notes, [settings, [run.name for run in runs]])
        return [*in_folders(runs, READ), *self.measures.targets, *stamps]

    def package_inputs(self, _: Any) -> list[str]:
        """A function, so that only a command that wants the package looks at it."""
        study = self.study
        own = [study.folder / name for name in study.config.sharing.files]
        files = [*study.data_files(study.runs.values()), *own]
        settings = [study.config, file_states(study, files)]
        return [
            *self.measures.depending("package", [], settings),
            self.wiring.stamp("packaged files", _was_touched),
        ]


def _was_touched() -> bool:
    from rubricate.reports.package.verify import package_problems

    with suppress(StudyError, OSError):
        return bool(package_problems(PACKAGE))
    return True
