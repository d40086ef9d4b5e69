"""Cancelling a run, and granting its failed rows new attempts."""

from collections.abc import Iterator

import numpy as np

from rubricate.dispatch import approvals
from rubricate.dispatch.asker import Asker
from rubricate.errors import StudyError, say
from rubricate.providers.base import Fault
from rubricate.steps.acts.offer import EVERY_SEGMENT
from rubricate.steps.check import current_plans
from rubricate.store.answers import Entry, topic
from rubricate.store.batches import Submission
from rubricate.store.reliance import accept_loss
from rubricate.store.store import Store
from rubricate.study.model import Run, Study

WAITING = "The approval is withdrawn. Waiting for the job that is at work with this provider."


def _askers(study: Study, runs: list[Run]) -> Iterator[Asker]:
    with current_plans(study, runs) as plans:
        for run in runs:
            yield Asker(study, run, plans[run.name])


def cancel(study: Study, runs: list[Run], segments: range = EVERY_SEGMENT) -> Iterator[str]:
    """The approval goes first, so that a job that is waiting does not submit the rows again."""
    for run in runs if segments is EVERY_SEGMENT else []:
        approvals.withdraw(Store(study.root), run.name)
    for asker in _askers(study, runs):
        plan, name = asker.plan, asker.run.name
        approval, covered = approvals.standing(asker.store, plan)
        if approval:
            numbers = range(len(plan.outline.segments))[segments.start : segments.stop]
            kept = covered & ~plan.in_segments(numbers)
            approvals.give(asker.store, plan, kept, approval.id, approval.usd)
        try:
            cancelled = _cancel_batches(asker, segments)
        except Fault as fault:
            raise StudyError(
                f"{name}: the approval is withdrawn, but a batch could not be cancelled: "
                f"{fault.message} Run this command again."
            ) from None
        for batch in cancelled:
            yield f"{name}: segment {batch.segment} ({batch.id or 'no id yet'}): {batch.state}"
        yield (
            f"{name}: {len(cancelled)} batch(es) cancelled and the approval withdrawn. Finished "
            f"answers are kept. To buy the rest: {asker.approve_command}"
        )


def _cancel_batches(asker: Asker, segments: range) -> list[Submission]:
    # A job that makes live calls holds the turn to its end, and has no batch in the making.
    if asker.run.execution == "sync" and not any(one.is_open for one in asker.followed()):
        return []
    with asker.turn(lambda: say(WAITING)):
        return asker.cancel(segments)


def retry(study: Study, runs: list[Run]) -> Iterator[str]:
    for asker in _askers(study, runs):
        asker.survey()
        plan, store, tally, name = asker.plan, asker.store, asker.tally, asker.run.name
        outline = plan.outline
        if accept_loss(store, asker.run, tally.reader, outline.fingerprint):
            yield f"{name}: the replies that have vanished from the store will be asked for again."
        failed = np.zeros(outline.keys, bool)
        failed[list(tally.failed())] = True
        if not failed.any():
            yield f"{name}: no rows have failed."
            continue
        grants = [
            Entry(rows, replicate, outline.draw, tally.now(), grant=True)
            for replicate, rows in enumerate(plan.rows_by_replicate(failed), 1)
            if rows
        ]
        store.add(topic(outline.fingerprint), *grants)
        free = asker.prices and asker.prices.free
        approved = free or not (failed & ~approvals.standing(store, plan)[1]).any()
        snakemake = f"snakemake --cores 2{study.config_flag}"
        yield (
            f"{name}: {failed.sum():,} failed answer(s) may be asked for again. Next: "
            + (snakemake if approved else f"{asker.approve_command}, then {snakemake}")
        )
