"""Ask for a part of a run. The replies go to the store, where the `answer` step finds them."""

from pathlib import Path

from rubricate.dispatch.asker import Asker
from rubricate.dispatch.shards import share
from rubricate.files import write_json
from rubricate.steps.answer import ask_all
from rubricate.steps.job import Job
from rubricate.steps.sharding import numbers_of


def run(job: Job) -> None:
    (run,) = job.runs
    number, count = numbers_of(job.wildcards.part)
    plan = job.plan(run)
    plan.share = share(plan, number, count)
    plan.title += f", shard {number} of {count}" * (count > 1)
    asker = Asker(job.study, run, plan, job.offline)
    if plan.share:
        ask_all([asker], job.wait and not job.offline)
    write_json(Path(job.output.receipt), {"obtained": asker.obtained})
