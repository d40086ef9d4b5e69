"""Following submitted batches until their replies are in the store. Hold the provider's turn."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

import msgspec

from rubricate.dispatch.purse import charge
from rubricate.providers.base import Batch, Batches, Fault, Undecided, Wire
from rubricate.providers.prices import Prices
from rubricate.store.answers import Entry, topic
from rubricate.store.batches import Line, RowsLost, Submission, advance, lines_of, submissions
from rubricate.store.journal import write_whole
from rubricate.store.store import Store
from rubricate.study.provider import Provider

PASSING_FAULTS = ("outage", "server", "rate_limit")
PAUSES = (0.25, 0.5, 1, 2)
# How long a batch may take to show in the provider's list after it has been created.
GRACE_SECONDS = (3, 20)
# A batch this small is a retry, in which no other request is left to succeed.
FEW_REQUESTS = 3
RESERVED, SETTLED = 1, 2

Result = TypeVar("Result")


def patiently(act: Callable[[], Result]) -> Result:
    """For acts that are free and safe to repeat."""
    for pause in PAUSES:
        try:
            return act()
        except Fault as fault:
            if fault.kind not in PASSING_FAULTS:
                raise
            time.sleep(min(max(pause, fault.retry_after or 0), 60))
    return act()


def custom_id(token: str, position: int) -> str:
    return f"{token}-{position}"


class Desk:
    def __init__(self, store: Store, provider: Provider, wire: Wire) -> None:
        self.store = store
        self.provider = provider
        self.wire = wire
        self.faults: dict[str, Fault] = {}
        """Why batches, or their requests, have failed since this was last cleared, by kind."""
        self.refused = 0
        """The requests in the last batch for which the queue had no room."""

    @cached_property
    def api(self) -> Batches:
        return self.wire.batches()

    def follow(self, submission: Submission) -> Submission:
        """Take a batch as far as it can go now."""
        if submission.stage == "intended":
            submission = self.close(submission, 0, state="not created")
        if submission.stage == "creating":
            submission = self.adopt(submission)
        batch = None
        if submission.stage == "created":
            batch = self.look(submission)
            if not batch.ended:
                return self.seen_as(submission, batch)
            submission = self._collect(submission, batch)
        if submission.stage == "closed":
            with suppress(Fault):  # The next command tries again.
                submission = self._clean(submission, batch)
        return submission

    def note(self, fault: Fault | None, submission: Submission) -> None:
        if fault:
            self.faults[fault.kind] = fault
            if fault.kind == "queue_full":
                self.refused = submission.requests

    def look(self, submission: Submission) -> Batch:
        return patiently(lambda: self.api.look(str(submission.id)))

    def seen_as(self, submission: Submission, batch: Batch) -> Submission:
        facts = {"id": batch.id, "state": batch.state, "kept_until": batch.kept_until}
        if submission.stage != "created" or submission.state != batch.state:
            submission = advance(self.store, submission, "created", counts=batch.counts, **facts)
        return msgspec.structs.replace(submission, counts=batch.counts)

    def adopt(self, submission: Submission) -> Submission:
        """Find out whether a `create` whose reply was lost made a batch."""
        shortest, longest = GRACE_SECONDS
        grace = min(max(self.provider.poll_seconds, shortest), longest)
        known = {other.id for other in submissions(self.store) if other.id}
        sought = (submission.token, submission.intended_at, submission.requests, known)
        for wait in (0, min(grace, max(0, submission.at + grace - time.time()))):
            time.sleep(wait)
            try:
                batch = patiently(lambda: self.api.find(*sought))
            except Undecided as candidates:
                state = f"unconfirmed until {candidates} has ended"
                return msgspec.structs.replace(submission, state=state)
            if batch:
                return self.seen_as(submission, batch)
        return self.close(submission, 0, state="not created")

    def close(self, submission: Submission, usd: float, **facts: object) -> Submission:
        charge(
            self.store, submission.token, SETTLED, usd, True, submission.run, submission.approval
        )
        return advance(self.store, submission, "closed", **facts)

    def cancel(self, submission: Submission) -> Submission:
        """A batch whose results can no longer be had is given up, and counts as paid in full."""
        from rubricate.providers.sdk import Gone

        if submission.stage == "creating":
            submission = self.adopt(submission)
        try:
            if submission.id:
                submission = self.seen_as(submission, self.api.cancel(submission.id))
            try:
                return self.follow(submission)
            except Gone:
                raise
            except Fault:  # The next command collects it.
                return submission
        except (Gone, RowsLost):
            return self.close(submission, submission.worst_usd, state="gone")

    def _collect(self, submission: Submission, batch: Batch) -> Submission:
        lines = lines_of(self.store, submission)
        costs: list[float] = []

        def download() -> None:
            costs.clear()
            folder = self.store.path / topic(submission.fingerprint)
            write_whole(folder, self._entries(submission, batch, lines, costs), submission.token)

        patiently(download)
        self.note(batch.failure, submission)
        message = batch.failure.message if batch.failure else ""
        facts = {"state": batch.state, "counts": batch.counts, "message": message}
        return self.close(submission, sum(costs), **facts)

    def _entries(
        self, submission: Submission, batch: Batch, lines: list[Line], costs: list[float]
    ) -> Iterator[Entry]:
        prices = msgspec.convert(submission.prices, Prices)
        awaited = {custom_id(submission.token, at): line for at, line in enumerate(lines)}
        failed: list[tuple[Line, Fault | None]] = []

        def entry_for(line: Line) -> Entry:
            facts = (submission.draw, submission.intended_at, submission.limit, line.estimate)
            return Entry(line.rows, line.replicate, *facts, batch=batch.id)

        for name, result in self.api.results(batch):
            if (line := awaited.pop(name, None)) is None:
                continue
            if isinstance(result, Fault):
                failed.append((line, result))
                continue
            entry = entry_for(line)
            entry.body, entry.usd = msgspec.Raw(result), prices.cost(self.wire.read(result).usage)
            costs.append(line.worst_usd if entry.usd is None else entry.usd)
            yield entry
        witnessed, few = bool(costs), len(lines) <= FEW_REQUESTS
        if not batch.failure:
            # Only a batch that ran to its end can have billed a request that has no line.
            cut_short = batch.state in ("expired", "cancelled")
            unsent = Fault("unsent", f"The batch was {batch.state}.") if cut_short else None
            failed += [(line, unsent) for line in awaited.values()]
        for line, fault in failed:
            entry = entry_for(line)
            entry.fault = fault.kind if fault else "missing"
            entry.message = fault.message if fault else "The batch's results leave the request out."
            unexplained = entry.fault in ("doubtful", "missing")
            alone = line.suspect or few
            blamed = (unexplained and (witnessed or alone)) or (entry.fault == "server" and alone)
            entry.attempts = int(blamed)
            costs.append(line.worst_usd if not fault or fault.may_have_run else 0)
            self.note(fault, submission)
            yield entry

    def _clean(self, submission: Submission, batch: Batch | None) -> Submission:
        from rubricate.providers.sdk import Gone

        if submission.id and not batch:
            with suppress(Gone):
                batch = self.api.look(submission.id)
        patiently(lambda: self.api.delete(batch, submission.token))
        return advance(self.store, submission, "cleaned")
