"""Where each job runs on a cluster, and what a shard asks for there."""

import os
from collections.abc import Callable
from typing import Any

from rubricate.steps.freshness import plan_is_fresh
from rubricate.steps.sharding import numbers_of
from rubricate.study.model import Run, Study
from rubricate.study.resources import Resources

# With a table of up to this size, every step but asking a model takes seconds.
SMALL_TABLE_BYTES = 5_000_000
# They need the internet and may wait for a day, or they read the gold rows alone.
LOCAL_STEPS = ("answer", "guard", "tune", "holdout")
SMALL_GROUPS = ("tuning", "validation", "sample")
SMALL_SAMPLE_ROWS = 10_000

ANSWERS_A_MINUTE = 120
MINUTES_TO_START = 30
MOST_MINUTES = 24 * 60
BASE_MB, SERVER_MB, ANSWERS_A_MB = 2000, 16_000, 1000
MODEL_CPUS = 4


class Placement:
    def __init__(self, study: Study, workflow: Any) -> None:
        self.study, self.workflow = study, workflow
        self._pending: dict[tuple[str, int, int], list[int]] = {}

    def place_rules(self) -> None:
        """To be called after the last rule."""
        small = self._is_small()
        for rule in self.workflow.rules:
            step, _, group = rule.name.partition("_")
            if step == "shard":
                for name in Resources.model_fields:
                    if any(name in _asked(run) for run in self.study.runs.values()):
                        rule.resources[name] = self._configured(name, rule.resources.get(name))
            elif small or step in LOCAL_STEPS or (group in SMALL_GROUPS and step != "prepare"):
                self.workflow.localrules(rule.name)

    @property
    def samples(self) -> list[str]:
        """The small runs of a large table."""
        runs = () if self._is_small() else self.study.runs.values()
        return [run.name for run in runs if 0 < (run.sample_size or 0) <= SMALL_SAMPLE_ROWS]

    def _is_small(self) -> bool:
        table = self.study.input_path
        plain = table.is_file() and not self.study.attachment_folder
        return plain and table.stat().st_size <= SMALL_TABLE_BYTES

    def runtime(self, wildcards: Any, attempt: int) -> int:
        minutes = MINUTES_TO_START + self._missing(wildcards, attempt) // ANSWERS_A_MINUTE
        return min(minutes * attempt, MOST_MINUTES)

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        missing = self._missing(wildcards, attempt)
        serves = missing and self._run(wildcards).protocol.provider.serve
        megabytes = BASE_MB + SERVER_MB * bool(serves) + missing // ANSWERS_A_MB
        return megabytes * (attempt + 1) // 2

    def cpus(self, wildcards: Any) -> int:
        provider = self._run(wildcards).protocol.provider
        return MODEL_CPUS if provider.serve or provider.kind == "local" else 1

    def _run(self, wildcards: Any) -> Run:
        return self.study.runs[wildcards.run]

    def _configured(self, name: str, default: Any) -> Callable[..., Any]:
        """The provider's setting, or else what the rule would have had."""

        def resource(
            wildcards: Any, input: Any, attempt: int, threads: int, rulename: str, async_run: Any
        ) -> Any:
            asked = _asked(self._run(wildcards))
            if name in asked and self._applies(name, wildcards, attempt):
                return asked[name]
            known = {"input": input, "attempt": attempt, "threads": threads, "rulename": rulename}
            return default and default.evaluate(wildcards, async_run=async_run, **known).value

        return resource

    def _applies(self, name: str, wildcards: Any, attempt: int) -> bool:
        """A shard with nothing to ask does not wait for a GPU."""
        if not self.workflow.is_main_process:
            # Inside the job, these are what `srun` takes from the allocation.
            return name != "gpu" or "SLURM_GPUS" in os.environ
        return name in ("cpus_per_task", "slurm_account") or self._missing(wildcards, attempt) > 0

    def _missing(self, wildcards: Any, attempt: int) -> int:
        """The answers that a shard lacks, where that decides on an allocation."""
        run, (number, count) = self._run(wildcards), numbers_of(wildcards.part)
        submits = self.workflow.is_main_process and not self.workflow.local_exec
        if (run.name, count, attempt) not in self._pending:
            if not (submits and plan_is_fresh(self.study, run)):
                return 1
            self._pending[run.name, count, attempt] = _pending_by_shard(self.study, run, count)
        return self._pending[run.name, count, attempt][number - 1]


def _asked(run: Run) -> dict[str, Any]:
    resources = run.protocol.provider.resources
    return resources.model_dump(exclude_none=True) if resources else {}


def _pending_by_shard(study: Study, run: Run, count: int) -> list[int]:
    from rubricate.dispatch.asker import Asker
    from rubricate.dispatch.plan import Plan
    from rubricate.dispatch.shards import share

    plan = Plan.read(run.folder, study.attachment_folder)
    tally = Asker(study, run, plan).tally
    tally.catch_up()
    pending = tally.pending().reshape(plan.outline.replicates, plan.outline.units)
    shares = (share(plan, number, count) for number in range(1, count + 1))
    return [int(pending[:, units.start : units.stop].sum()) for units in shares]
