"""What a command does about its cluster jobs: name them, resume them, and not race old ones."""

import logging
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rubricate.errors import StudyError, Unfinished, listed, say
from rubricate.files import write_text
from rubricate.steps import messages
from rubricate.steps.messages import Message
from rubricate.study.load import load_study
from rubricate.study.model import Study

# The SLURM plugin gives all jobs of a command one random name.
JOBS_NAME = Path(".snakemake/rubricate/slurm-job-name")
LONGEST_PAUSE = 40
NAMED = re.compile(r"SLURM run ID: (\S+)")
SUBMITTED = re.compile(r"Job (\d+) has been submitted with SLURM jobid (\S+) \(log: (.*)\)\.")
REFUSED = re.compile(r"(?s)SLURM sbatch failed\. The error message was '(.*?)'\.\n")
ENDED = re.compile(r"SLURM status is: '(\w+)'")


class Cluster:
    """Snakemake has no hook for single jobs, so this follows its log."""

    def __init__(self, study: Study, workflow: Any) -> None:
        self.study, self.workflow = study, workflow
        self._jobs_name = ""
        self._logs: dict[int, str] = {}
        if workflow.is_main_process:
            logging.getLogger("snakemake.logging").addFilter(self._follow)

    def take_over(self, wait: bool) -> None:
        """Let the jobs of a killed command end, since they write the files that ours would."""
        self._choose_status_command()
        pause = 1.0
        if jobs := _earlier_jobs():
            found = f"Jobs of an earlier snakemake are still on the cluster: {listed(jobs)}."
            remedy = f"Ending them loses no stored answer: scancel {' '.join(jobs)}"
            if not wait:
                raise Unfinished(f"{found} Run snakemake later. {remedy}")
            say(f"{found} Waiting for them. {remedy}")
        while jobs:
            time.sleep(pause := min(1.5 * pause, LONGEST_PAUSE))
            jobs = _earlier_jobs()
        if self._jobs_name:
            write_text(JOBS_NAME, self._jobs_name)
        else:
            JOBS_NAME.unlink(missing_ok=True)

    def _choose_status_command(self) -> None:
        """Without an accounting database, the plugin's `sacct` would never see a job end."""
        settings = self.workflow.executor_settings
        if getattr(settings, "status_command", None) == "sacct":
            reply = subprocess.run(["sacct", "--jobs=1"], capture_output=True, text=True)
            if "storage is disabled" in reply.stderr:
                settings.status_command = "squeue"

    def _follow(self, record: Any) -> bool:
        text = str(record.msg)
        if named := NAMED.fullmatch(text):
            self._jobs_name = named[1]
            record.explained = True
        elif submitted := SUBMITTED.fullmatch(text):
            number, slurm_id, log = submitted.groups()
            self._logs[int(number)] = log
            say(f"{_name(self._job(int(number)))}: SLURM job {slurm_id}, log {log}")
        elif str(getattr(record, "event", "")) == "job_error":
            job = self._job(record.jobid)
            if job.restart_times or not job.is_local:
                record.explained = self._decide(job, record.rule_msg or "")
        return True

    def _job(self, number: int) -> Any:
        return next(job for job in list(self.workflow.dag.jobs) if job.jobid == number)

    def _decide(self, job: Any, report: str) -> bool:
        """Leave a job its retries only if another try can help. True if the user is told why."""
        name = _name(job)
        said = [one for one in messages.left() if one.job == name and one.kind != "closing"]
        problems = self._problems(name, report)
        if problems:
            messages.leave(Message("problem", name, problems))
        if problems or any(job.is_local or not message.cut_short for message in said):
            job.attempt = job.restart_times + 1
            return True
        if job.is_local:
            return False
        ended = ENDED.search(report)
        what = f"{name}: its SLURM job ended early ({ended[1] if ended else 'FAILED'})."
        if job.attempt <= job.restart_times:
            messages.withdraw(name)
            say(f"{what} Resuming, try {job.attempt + 1} of {job.restart_times + 1}.")
        else:
            log = self._logs.get(job.jobid, "its log")
            remedy = f"See {log}, give it more time or memory if need be, and run snakemake again."
            messages.leave(Message("unfinished", name, [f"{what} Stored answers stay. {remedy}"]))
        return True

    def _problems(self, name: str, report: str) -> list[str]:
        """The mistakes that stop a job before its step can say so."""
        if (refused := REFUSED.search(report)) and not re.search("timed out|contact", refused[1]):
            cause = " ".join(refused[1].replace("sbatch: error: ", "").split())
            remedy = "Correct the profile or the provider's `resources`, and run snakemake again."
            return [f"{name}: SLURM refused the job: {cause}. {remedy}"]
        try:
            load_study(self.study.document.path)
        except StudyError as error:
            return list(error.problems)
        return []


def _name(job: Any) -> str:
    return messages.job_name(job.rule.name, job.wildcards)


def _earlier_jobs() -> list[str]:
    with suppress(FileNotFoundError):  # No job was ever submitted, or this is not the cluster.
        query = ["squeue", "--noheader", "--format=%i", f"--name={JOBS_NAME.read_text('ascii')}"]
        return subprocess.run(query, capture_output=True, text=True).stdout.split()
    return []
