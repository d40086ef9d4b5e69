"""Studies driven through the steps in this process, which is far quicker than `snakemake`."""

import io
import os
import re
import signal
import sys
import traceback
import warnings
from collections import Counter
from contextlib import chdir, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import pytest
from studies import Study

from rubricate.cli import app
from rubricate.errors import StudyError, Unfinished
from rubricate.steps import answer, gold, guard, holdout, merge, prepare, validate
from rubricate.steps.job import Job
from rubricate.store.journal import Writer
from rubricate.study.load import load_study

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")
both = pytest.mark.parametrize("kind", ["openai", "anthropic"])
# Dollars for a million tokens, live and in a batch alike.
INPUT, OUTPUT = 1, 5
PRICES = {
    f"{mode}{side}_price_per_million": price
    for mode in ("", "sync_")
    for side, price in (("input", INPUT), ("output", OUTPUT))
}
DONE, STOPPED, CRASHED, KILLED = 0, 3, 70, -9


class Direct(Study):
    def build(self, wait=True, offline=False):
        """Run the rules' steps in order. Returns why runs are unfinished; empty if none is."""
        stops, self.closing_lines = [], []
        with chdir(self.folder):
            study = load_study()

            def run(step, subject=""):
                files = SimpleNamespace(gold="results/gold/gold.parquet")
                step.run(Job(study, subject, None, files, None, wait, offline, self.closing_lines))

            for step in (gold, guard) if study.config.gold else ():
                run(step)
            for subject in dict.fromkeys(name.partition("/")[0] for name in study.runs):
                try:
                    for step in (prepare, answer, validate, merge):
                        run(step, subject)
                except Unfinished as stop:
                    stops += stop.problems
            if study.validated and not stops:
                run(holdout)
        return "\n".join(stops)

    def finish(self, **switches):
        stops = self.build(**switches)
        assert not stops, stops

    def rubricate(self, *arguments, status=0):
        with chdir(self.folder), redirect_stdout(io.StringIO()) as output:
            try:
                app([*map(str, arguments)], standalone_mode=False)
            except StudyError as error:
                assert status != 0, error
                return str(error)
        assert status != 1, output.getvalue()
        return output.getvalue()

    def approve(self, *arguments):
        return self.rubricate("approve", "--yes", *arguments)

    def stored(self, topic):
        return sorted((self.folder / "store" / topic).rglob("*.jsonl"))

    def build_apart(self, before_write=lambda number: None, **switches):
        """Start `build` in a child, which calls `before_write` ahead of each change to a file."""
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            if child := os.fork():
                return child
        status = CRASHED
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(120)
            _watch_writes(self.folder, before_write)
            status = STOPPED if self.build(**switches) else DONE
        except (OSError, StudyError):  # The runner puts both into words.
            status = STOPPED
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)


def _watch_writes(folder, before_write):
    """Each file opened to write, rename and line of live replies, numbered from 0."""
    numbers, write = iter(range(10**9)), Writer.write

    def audit(event, arguments):
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (opens or event == "os.rename") and not isinstance(arguments[0], int):
            path = Path(arguments[0]).absolute()
            if path.is_relative_to(folder):
                before_write(next(numbers))

    def write_line(self, line):
        before_write(next(numbers))
        return write(self, line)

    sys.addaudithook(audit)
    Writer.write = write_line


def ending(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def kill_at(moment):
    return lambda number: number == moment and os.kill(os.getpid(), signal.SIGKILL)


def texts_in(call):
    return re.findall(r"Text number \d+\.", call.user)


def times_billed(server):
    """For each text that was billed, how often."""
    return Counter(text for call in server.bill for text in texts_in(call))


def each_billed_once(server, rows):
    return Counter(times_billed(server).values()) == {1: rows}


def dollars_billed(server):
    used = [call.usage for call in server.bill]
    return sum(usage["input"] * INPUT + usage["output"] * OUTPUT for usage in used) / 1e6
