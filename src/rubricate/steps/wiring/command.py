"""One `snakemake` command, from its lock to its closing lines."""

import gc
import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

from rubricate.errors import StudyError, Unfinished, disk_problem, say
from rubricate.steps import leash, messages
from rubricate.steps.freshness import answers_are_fresh
from rubricate.steps.startup import spare_snakemake_pandas
from rubricate.steps.wiring.cluster import Cluster
from rubricate.store.store import Store
from rubricate.study.model import Study

CHATTER = (
    "Using ",
    "host: ",
    "Building DAG",
    "Provided ",
    "Rules claiming",
    "Assuming ",
    "Conda env",
)
ROUTINE_EVENTS = ("workflow_started", "run_info", "resources_info")

Act = Callable[[], None]


def refuse(*problems: str) -> NoReturn:
    say(*problems, "No requests were sent.")
    sys.exit(1)


def _hook(workflow: Any, name: str, before: Act = lambda: None, after: Act = lambda: None) -> None:
    """Snakemake keeps one hook of each name: the last that is declared, and none of a module."""

    def around(own: Callable[[str], None]) -> None:
        def hook(log: str) -> None:
            before()
            own(log)
            after()

        setattr(workflow, f"_{name}", hook)

    def declare(own: Callable[[str], None]) -> None:
        snakemakes_way(own)
        if getattr(workflow, f"_{name}") is own:
            around(own)

    snakemakes_way = getattr(workflow, name)
    setattr(workflow, name, declare)
    around(getattr(workflow, f"_{name}"))


class Command:
    def __init__(self, study: Study, workflow: Any, wait: bool) -> None:
        self.study = study
        self.workflow = workflow
        self._wait = wait
        self._cluster = Cluster(study, workflow)
        self._started = False
        self._held = ExitStack()
        leash.cut()
        spare_snakemake_pandas()
        gc.freeze()  # What has been imported stays, so no collection need visit it.
        _hook(workflow, "onstart", before=self.start)
        _hook(workflow, "onsuccess", after=self.end)
        _hook(workflow, "onerror", after=self.end)
        # On a full disk, each line of Snakemake's log would print a traceback.
        logging.raiseExceptions = False
        settings = workflow.output_settings
        if workflow.is_main_process and not (settings.verbose or settings.dryrun):
            for handler in logging.getLogger("snakemake.logging").handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.addFilter(self._worth_showing)

    def _worth_showing(self, record: logging.LogRecord) -> bool:
        """Snakemake's own log file, and `--verbose`, still have everything."""
        if getattr(record, "explained", False):
            return False
        if not self._started:
            routine = str(getattr(record, "event", "")) in ROUTINE_EVENTS
            return not routine and not str(record.msg).startswith(CHATTER)
        explained = any(message.kind != "closing" for message in messages.left())
        return record.levelno >= logging.WARNING and not explained

    def start(self) -> None:
        def when_taken() -> None:
            refuse(
                "Another snakemake is at work in this study. Let it finish, or stop it, and run "
                "this command again. rubricate status shows how far it has come."
            )

        try:
            store = Store(self.study.root)
            self._held.enter_context(store.lock("study", when_taken))
            self._held.enter_context(leash.hold(store))
            self._cluster.take_over(self._wait)
        except Unfinished as error:
            say(*error.problems)
            sys.exit(messages.EXIT_STATUS["unfinished"])
        except StudyError as error:
            refuse(*error.problems)
        except OSError as error:
            refuse(disk_problem(error))
        messages.clear()
        self._started = True

    def end(self) -> None:
        gc.freeze()
        left = messages.left()
        kinds = {message.kind for message in left}
        if "unfinished" in kinds:
            self._remove_outdated()
            self._report_so_far()
        with suppress(OSError):
            # Paying for this look now lets the next command start at once.
            for run in self.study.runs.values():
                answers_are_fresh(self.study, run)
        for kind in ("closing", "unfinished", "problem"):
            lines = [line for message in left if message.kind == kind for line in message.lines]
            if lines:
                say("", *dict.fromkeys(lines))
        if "unfinished" in kinds and self.study.config_flag:
            say(f"Each command for this study needs{self.study.config_flag}")
        for kind, status in messages.EXIT_STATUS.items():
            if kind in kinds:
                sys.exit(status)

    def _report_so_far(self) -> None:
        """The report's rule waits for every run, but the report can say what is missing."""
        if any(job.rule.name == "report" for job in self.workflow.dag.needrun_jobs()):
            from rubricate.reports.page.build import REPORT, write_report

            with suppress(StudyError, OSError):  # The rule will say so, once it can run.
                write_report(self.study)
                say("", f"Report so far: {self.study.results / REPORT}")

    def _remove_outdated(self) -> None:
        """A table that could not be rebuilt would pass for the study's result."""
        for job in self.workflow.dag.needrun_jobs():
            for path in map(Path, job.output):
                if path.is_file():
                    path.unlink()
