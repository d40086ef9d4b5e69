"""What the store says about each key of a run: answered, failed, or still to be asked."""

import math
import time
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from rubricate.dispatch.plan import Plan
from rubricate.protocol.replies import Answer, Failure, ReplyReader
from rubricate.providers.base import Reply, Wire
from rubricate.store.answers import Entry, new_entries, topic
from rubricate.store.journal import Reader
from rubricate.store.store import Store

ENDINGS = {
    "truncated": "The reply was cut off at the output limit. Raise task.max_output_tokens.",
    "refused": "The model refused.",
    "too_long": "The request is too long for the model.",
}
# Faults of which the provider itself says that the request is the cause.
NAMED_FAULTS = ("too_long", "rejected")
SMALLEST_WINDOW = 2048

Outcome = Answer | Failure


class Setback(msgspec.Struct, gc=False):
    """One request that brought a key no answer."""

    at: float
    failure: Failure
    attempts: float
    pack_cap: float
    """The most rows that the key may share a request with from now on."""
    fault: str | None
    text: str | None


@dataclass
class Measured:
    """Totals of the replies that reported their tokens, by which estimates are scaled."""

    rows: int = 0
    estimate: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


def was_clipped(entry: Entry, reported: int | None) -> bool:
    """Some servers drop the part of a prompt that does not fit, and answer as if they had not."""
    if not entry.words or not reported or reported < 256:
        return False
    window = 2 ** round(math.log2(reported))
    fills_window = window >= SMALLEST_WINDOW and abs(reported - window) <= 8
    return reported < 0.9 * entry.words or (fills_window and entry.estimate > 1.1 * reported)


class Tally:
    def __init__(self, plan: Plan, wire: Wire, store: Store) -> None:
        self.plan = plan
        self.reader = Reader(store.path / topic(plan.outline.fingerprint))
        self.answered = bytearray(plan.outline.keys)
        self.setbacks: dict[int, list[Setback]] = {}
        self.measured = Measured()
        self.places: dict[str, array[int]] = defaultdict(lambda: array("q"))
        """Where the run's entries start in each file of the store."""
        self._read_body = wire.read
        self._replies = ReplyReader(plan.definition)
        self._granted: dict[int, float] = {}
        self._latest = 0.0
        self._batch_files: dict[str, str] = {}

    def now(self) -> float:
        """A time after every entry read so far, whatever the clocks of their writers said."""
        self._latest = max(time.time(), self._latest + 1e-6)
        return self._latest

    def catch_up(self) -> None:
        for entry in self.unread():
            self.add(entry)

    def unread(self) -> Iterator[Entry]:
        """The run's entries that are new in the store, to be passed to `add`."""
        outline = self.plan.outline
        for name, _, entry in new_entries(self.reader, self.plan.unit_of, outline.draw):
            # A kill, or a co-author, can cause a batch to be collected twice.
            again = entry.batch and self._batch_files.setdefault(entry.batch, name) != name
            if not again and entry.replicate <= outline.replicates:
                self.places[name].append(self.reader.offset)
                yield entry

    def add(
        self, entry: Entry, reply: Reply | None = None
    ) -> tuple[Reply | None, list[tuple[int | None, Outcome]]]:
        """Take an entry into account. Returns its reply, and each row's key and outcome."""
        self._latest = max(self._latest, entry.at)
        keys = self.plan.keys_of(entry.rows, entry.replicate)
        if entry.grant:
            for key in keys:
                if key is not None:
                    self._granted[key] = max(entry.at, self._granted.get(key, 0))
            return None, []
        if not entry.fault:
            reply = reply or self._read_body(bytes(entry.body))
            self._measure(entry, reply)
        outcomes = self._judge(entry, reply)
        for key, outcome in (pairs := list(zip(keys, outcomes, strict=True))):
            if key is None:
                continue
            if type(outcome) is Failure:
                setback = self._setback(entry, reply, outcome, outcomes)
                self.setbacks.setdefault(key, []).append(setback)
            else:
                self.answered[key] = True
        return reply, pairs

    def _measure(self, entry: Entry, reply: Reply) -> None:
        usage, total = reply.usage, self.measured
        if usage.input is not None and usage.output is not None:
            total.rows += len(entry.rows)
            total.estimate += entry.estimate
            total.input += usage.input
            total.output += usage.output
            total.cache_read += usage.cache_read
            total.cache_write += usage.cache_write

    def _judge(self, entry: Entry, reply: Reply | None) -> list[Outcome]:
        if reply is None:
            status = entry.fault if entry.fault in ("too_long", "missing") else "rejected"
            failure = Failure(status, entry.message)
        elif reply.ending != "complete":
            failure = Failure(reply.ending, ENDINGS[reply.ending])
        elif was_clipped(entry, reply.usage.input):
            failure = Failure(
                "too_long",
                f"The server read {reply.usage.input:,} tokens of about {entry.estimate:,}. "
                "Give it a longer context, then use rubricate retry.",
            )
        else:
            return self._replies.read(reply.text, len(entry.rows))
        return [failure] * len(entry.rows)

    def _setback(
        self, entry: Entry, reply: Reply | None, failure: Failure, outcomes: list[Outcome]
    ) -> Setback:
        outline, size = self.plan.outline, len(entry.rows)
        unexplained = entry.fault and entry.fault not in NAMED_FAULTS
        attempts: float = entry.attempts if unexplained else 1
        cap = math.inf
        if failure.status == "truncated" and entry.limit < outline.max_output_tokens:
            attempts = 0
        elif size > 1 and failure.status not in ("invalid", "missing"):
            # One row may have sunk the others, so the pack is split at no row's expense.
            attempts, cap = 0, size // 2 if attempts else cap
        elif size > 1 and all(type(outcome) is Failure for outcome in outcomes):
            cap = size // 2 if attempts else cap
        elif failure.status in ("truncated", "too_long") or entry.fault == "rejected":
            attempts = math.inf
        if unexplained and outline.scored:
            attempts = 0
        return Setback(entry.at, failure, attempts, cap, entry.fault, reply.text if reply else None)

    def _counted(self, key: int) -> list[Setback]:
        granted = self._granted.get(key, 0)
        return [setback for setback in self.setbacks.get(key, ()) if setback.at > granted]

    def verdict(self, key: int) -> Setback | None:
        """The last setback of a key that has no answer and no attempts left."""
        counted = [setback for setback in self._counted(key) if setback.attempts]
        used = sum(setback.attempts for setback in counted)
        if self.answered[key] or used < self.plan.outline.max_attempts:
            return None
        return max(counted, key=lambda setback: (setback.at, setback.failure.message))

    def failed(self) -> dict[int, Setback]:
        return {key: found for key in sorted(self.setbacks) if (found := self.verdict(key))}

    def failed_calls(self) -> dict[int, Setback]:
        """The keys still to be asked whose last call brought no reply."""
        found = {}
        for key in sorted(self.setbacks):
            last = max(self._counted(key), key=lambda setback: setback.at, default=None)
            if last and last.fault and last.fault != "unsent" and self.is_pending(key):
                found[key] = last
        return found

    def is_pending(self, key: int) -> bool:
        return not self.answered[key] and not self.verdict(key)

    def was_blamed(self, key: int) -> bool:
        """Whether the key's row has ever made a call fail while others succeeded."""
        return any(setback.fault and setback.attempts for setback in self.setbacks.get(key, ()))

    def pending(self) -> np.ndarray:
        pending = ~np.frombuffer(self.answered, bool)
        pending[list(self.failed())] = False
        share, outline = self.plan.share, self.plan.outline
        by_unit = pending.reshape(outline.replicates, outline.units)
        by_unit[:, : share.start] = by_unit[:, share.stop :] = False
        return pending

    def packs(self, keys: list[int]) -> Iterator[list[int]]:
        """Requests for these ascending keys: first those that may still share a full one."""
        full = self.plan.definition.rows_per_request
        caps = {key: self._pack_cap(key) for key in keys if key in self.setbacks}
        yield from self.plan.packs(key for key in keys if key not in caps)
        for cap in sorted(set(caps.values()), reverse=True):
            same = (key for key in caps if caps[key] == cap)
            yield from self.plan.packs(same, int(min(cap, full)))

    def _pack_cap(self, key: int) -> float:
        counted = self._counted(key)
        cap = min((setback.pack_cap for setback in counted), default=math.inf)
        last_attempt = sum(s.attempts for s in counted) >= max(
            1, self.plan.outline.max_attempts - 1
        )
        return 1 if last_attempt and cap < math.inf else cap
