"""Submitting one batch: the intent is stored first, so that no crash can lose track of it."""

import secrets
from collections.abc import Iterable
from pathlib import Path

import msgspec

from rubricate.dispatch.desk import RESERVED, Desk, custom_id, patiently
from rubricate.dispatch.purse import Purse, charge
from rubricate.dispatch.tally import Tally
from rubricate.providers.base import Fault
from rubricate.providers.prices import Prices
from rubricate.store.batches import Line, Submission, advance, lines_topic

# Anthropic takes the lines as one JSON object.
BRACKET_BYTES = 16
IN_PARTS = (
    "a segment's worst case is more than the money left, so it goes as several batches, one "
    "after another, and each may take 24 hours. A higher cap or a lower task.max_output_tokens "
    "avoids that."
)


class Submitter:
    def __init__(
        self, desk: Desk, tally: Tally, provider_name: str, prices: Prices, purse: Purse | None
    ) -> None:
        self.desk, self.store, self.wire = desk, desk.store, desk.wire
        self.tally, self.plan = tally, tally.plan
        self.provider_name, self.prices, self.purse = provider_name, prices, purse
        self.ran_short = False
        """Whether the money covered only a part of the last keys."""

    def submit(
        self, segment: int, keys: list[int], most_requests: float, in_part: bool
    ) -> Submission | None:
        """None if the money does not cover the keys or, `in_part`, not even one request."""
        token = secrets.token_hex(12)
        path = self.store.private(f"uploads/{self.plan.outline.fingerprint}.jsonl")
        try:
            room, packs = self._room(), self.tally.packs(keys)
            lines, self.ran_short = self._write(path, token, packs, most_requests, room)
            if not lines or (self.ran_short and not in_part):
                return None
            submission = self._intend(token, segment, lines)
            return self._create(submission, path) if self._reserve(submission) else None
        finally:
            path.unlink(missing_ok=True)

    def _room(self) -> float:
        if not self.purse:
            return float("inf")
        with self.purse.room() as room:
            return room

    def _write(
        self, path: Path, token: str, packs: Iterable[list[int]], most_requests: float, room: float
    ) -> tuple[list[Line], bool]:
        """As many requests as fit. Also returns whether it was money that ran short."""
        provider, wire = self.desk.provider, self.wire
        most_requests = min(
            most_requests, wire.max_batch_requests, provider.max_requests_per_batch or most_requests
        )
        space = min(provider.max_batch_bytes or wire.max_batch_bytes, wire.max_batch_bytes)
        space -= BRACKET_BYTES
        lines: list[Line] = []
        with path.open("wb", buffering=1 << 20) as file:
            for keys in packs:
                request, estimate, most = self.plan.request(keys)
                text = wire.line(request, custom_id(token, len(lines))) + b"\n"
                worst = self.prices.worst(most, request.max_output_tokens)
                space, room = space - len(text), room - worst
                if room < 0 or (lines and (len(lines) >= most_requests or space < 0)):
                    break
                file.write(text)
                rows, suspect = self.plan.row_hashes(keys), self.tally.was_blamed(keys[0])
                lines.append(Line(rows, request.replicate, estimate, worst, suspect))
        return lines, room < 0

    def _intend(self, token: str, segment: int, lines: list[Line]) -> Submission:
        outline = self.plan.outline
        self.store.add(lines_topic(token), *lines)
        submission = Submission(
            token=token,
            run=outline.run,
            provider=self.provider_name,
            kind=self.plan.definition.kind,
            fingerprint=outline.fingerprint,
            draw=outline.draw,
            segment=segment,
            requests=len(lines),
            limit=outline.max_output_tokens,
            approval=self.purse.approval.id if self.purse else "",
            worst_usd=sum(line.worst_usd for line in lines),
            prices=msgspec.to_builtins(self.prices),
            intended_at=self.tally.now(),
        )
        return advance(self.store, submission, "intended")

    def _reserve(self, submission: Submission) -> bool:
        if not self.purse:
            return True
        usd = submission.worst_usd
        with self.purse.room() as room:
            if usd <= room:
                owner = (submission.run, submission.approval)
                charge(self.store, submission.token, RESERVED, usd, False, *owner)
        return usd <= room

    def _create(self, submission: Submission, path: Path) -> Submission:
        desk, token = self.desk, submission.token
        try:
            upload = patiently(lambda: desk.api.upload(path, token))
            submission = advance(self.store, submission, "creating")
            return desk.seen_as(submission, desk.api.create(path, upload, token))
        except Fault as fault:
            if fault.may_have_run and submission.stage == "creating":
                # The wait for the batch to be listed starts now, however long the call took.
                submission = desk.adopt(advance(self.store, submission, "creating"))
            else:
                submission = desk.close(submission, 0, state="not created", message=fault.message)
            if not submission.is_open:
                desk.note(fault, submission)
                return desk.follow(submission)
            return submission
