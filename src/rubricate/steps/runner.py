"""Running one step for Snakemake, and turning whatever stops it into a few lines."""

import gc
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from rubricate.errors import CutShort, StudyError, Unfinished, disk_problem
from rubricate.files import write_text
from rubricate.steps import messages
from rubricate.steps.job import Job
from rubricate.steps.messages import Message
from rubricate.steps.startup import spare_pandas
from rubricate.study.load import load_study


def run_step(snakemake: Any) -> None:
    step, _, group = snakemake.rule.partition("_")
    name = messages.job_name(snakemake.rule, snakemake.wildcards)
    # Steps make millions of objects and hardly a cycle.
    gc.set_threshold(10_000, 20, 100)
    log = Path(snakemake.log[0])
    try:
        settings = snakemake.config
        job = Job(
            load_study(Path(settings["configfile"])),
            snakemake.wildcards.get("run") or group,
            snakemake.wildcards,
            snakemake.input,
            snakemake.output,
            settings["wait"],
            settings["offline"],
        )
        module = import_module(f"{__package__}.{step}")
        spare_pandas()
        module.run(job)
        message = Message("closing", name, job.closing_lines)
    except StudyError as error:
        unfinished = isinstance(error, Unfinished)
        message = Message("unfinished" if unfinished else "problem", name, list(error.problems))
        message.cut_short = isinstance(error, CutShort)
    except KeyboardInterrupt:
        message = Message("unfinished", name, ["Interrupted. Run snakemake again to go on."], True)
    except MemoryError:
        message = Message("problem", name, [f"{name} ran out of memory. Give it more."], True)
    except OSError as error:
        message = Message("problem", name, [disk_problem(error)])
    except Exception as error:
        write_text(log, traceback.format_exc())
        report = f"This is a bug in rubricate. Please report it, with {log}."
        messages.leave(Message("problem", name, [f"{name} failed: {error!r}. {report}"]))
        sys.exit(1)
    gc.freeze()  # The process ends here, and need not look for cycles first.
    _finish(message, log)


def _finish(message: Message, log: Path) -> None:
    text = "".join(f"{line}\n" for line in message.lines)
    with suppress(OSError):
        write_text(log, text)
    try:
        if message.lines:
            messages.leave(message)
    except OSError:
        print(text, end="", file=sys.stderr)
    if message.kind != "closing":
        sys.exit(1)
