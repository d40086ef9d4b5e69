"""What the rules need to know about the study. Every `snakemake` pays for what this imports."""

import os
import re
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from rubricate.errors import Problems, StudyError, disk_problem, suggest
from rubricate.files import write_text
from rubricate.protocol.definition import digest
from rubricate.steps import sharding
from rubricate.steps.freshness import answers_are_fresh, has_seen_store, plan_is_fresh
from rubricate.steps.wiring.command import Command, refuse
from rubricate.steps.wiring.placement import Placement
from rubricate.study.compared import comparison_problems
from rubricate.study.load import DEFAULT_CONFIG, load_leniently
from rubricate.study.model import Run, Study

STAMPS = Path(".snakemake/rubricate/stamps")
SWITCHES = {"wait": True, "offline": False}
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Wiring:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._is_main = workflow.is_main_process
        self._stamps: dict[str, str] = {}
        if " " in sys.executable and Path(sys.executable).exists():
            # Snakemake puts this path into its shell commands as it is.
            sys.executable = subprocess.list2cmdline([sys.executable])
        try:
            path = _configfile(workflow)
            self.study = _load(path)
            switches = _switches(workflow.config_settings.config)
        except StudyError as error:
            refuse(*error.problems)
        # Snakemake's reading of the file takes `no` for False, and would be copied into reports.
        config.clear()
        config.update(switches, configfile=str(path))
        self.command = Command(self.study, workflow, switches["wait"])
        self.placement = Placement(self.study, workflow)

    @property
    def run_names(self) -> list[str]:
        """The runs that are jobs of their own."""
        return [name for name, run in self.study.runs.items() if not run.split]

    @staticmethod
    def pattern(names: Iterable[str]) -> str:
        """A wildcard constraint that allows these names alone."""
        return "|".join(map(re.escape, names)) or "(?!)"

    def runs(self, subject: str) -> list[Run]:
        return self.study.find_runs([subject])

    def in_runs(self, name: str, subject: str | None = None) -> list[str]:
        """One file of each run, or of each run of a group."""
        runs = self.runs(subject) if subject else self.study.runs.values()
        return [(run.folder / name).as_posix() for run in runs]

    def plan_inputs(self, subject: str) -> list[str]:
        runs = self.runs(subject)
        files = [str(path) for path in self.study.data_files(runs) if path.is_file()]
        stale = lambda: not all(plan_is_fresh(self.study, run) for run in runs)  # noqa: E731
        return [*files, self.stamp(f"settings of {subject}", stale)]

    def shards(self, subject: str) -> list[str]:
        runs = self.runs(subject)
        return [path.as_posix() for run in runs for path in sharding.receipts(self.study, run)]

    def pilots(self, subject: str) -> list[str]:
        return [path for run in self.runs(subject) for path in sharding.pilots(self.study, run)]

    def admission(self, subject: str) -> str:
        """What a job that may send requests waits for."""
        return (STAMPS / "admitted" / subject).as_posix()

    @cached_property
    def may_ask(self) -> list[str]:
        """The runs and groups whose answers are not known to be complete and current."""
        if not self._is_main:
            return []
        subjects = dict.fromkeys(name.partition("/")[0] for name in self.study.runs)
        return [
            subject
            for subject in subjects
            if not Path(self.admission(subject)).exists()
            or not all(map(self._is_answered, self.runs(subject)))
        ]

    def _is_answered(self, run: Run) -> bool:
        same_rows = not run.split or has_seen_store(self.study, "gold", "splits")
        return same_rows and plan_is_fresh(self.study, run) and answers_are_fresh(self.study, run)

    def stamp_of(self, name: str, settings: str) -> str:
        """An input file that is renewed when these settings change."""
        mark = digest(settings.encode())
        return self.stamp(name, lambda: _stamp_path(name).read_text("ascii") != mark, mark)

    def stamp(self, name: str, stale: Callable[[], bool], mark: str = "") -> str:
        """An input file that is renewed if `stale`, for what is no file or only a part of one."""
        if name not in self._stamps:
            path = _stamp_path(name)
            try:
                if self._is_main and (not path.exists() or stale()):
                    write_text(path, mark or secrets.token_hex(8))
            except OSError as error:
                refuse(disk_problem(error))
            self._stamps[name] = path.as_posix()
        return self._stamps[name]

    @property
    def exports(self) -> list[str]:
        return [
            f"results/runs/{name}/outputs/merged.{suffix}"
            for name in [*self.run_names, *self.study.imported]
            for suffix in self.study.config.output.formats
        ]


def _stamp_path(name: str) -> Path:
    # Each has a folder, since Snakemake overlooks a file made after it has listed the folder.
    # The hash keeps apart names that differ in letter case alone.
    return STAMPS / digest(name.encode())[:12] / re.sub(r"\W", "_", name)


def _configfile(workflow: Any) -> Path:
    given = [Path(os.path.relpath(path)) for path in workflow.overwrite_configfiles or ()]
    if len(set(given)) > 1:
        raise StudyError("--configfile takes one file, which replaces config/config.yaml.")
    return given[0] if given else DEFAULT_CONFIG


def _load(path: Path) -> Study:
    study, problems = load_leniently(path)
    files = study.data_files(study.runs.values())
    if problems or not all(file.exists() for file in files) or comparison_problems(study):
        from rubricate.steps.check import examine

        examine(study, problems)
    return study


def _switches(given: dict[str, Any]) -> dict[str, bool]:
    problems = Problems()
    for key, value in given.items():
        if key not in SWITCHES:
            problems.append(f"--config {key} is not a switch. {suggest(key, list(SWITCHES))}")
        elif str(value).lower() not in TRUTH:
            problems.append(f"--config {key}={value}: write {key}=true or {key}=false.")
    problems.raise_any()
    return SWITCHES | {key: TRUTH[str(value).lower()] for key, value in given.items()}
