"""Whether a failed call is its row's fault or the provider's.

A call that fails without saying why counts against its row only if it keeps failing, and a call
that started after its first failure has succeeded: a witness that the provider works. An outage
never does, unless the request itself may have caused it, as one does that always times out. Then
the witness must come after all of its tries.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from rubricate.providers.base import Fault, Overdue

SERVER_TRIES = 8
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
# This many packs that fail with no success between them are an outage.
OUTAGE = 10
# Seconds for which an outage is waited out: one that was there from the start, and a later one.
PATIENCE_AT_START, PATIENCE = 3, 20
PATIENCE_WITH_LIMITS = 120
# With no call left to be a witness, at most this many packs can be blamed.
MOST_WITHOUT_WITNESS = {"doubtful": 3, "server": 1}

Verdict = Literal["again", "split", "guilty", "undecided"]


@dataclass(eq=False, slots=True)
class Pack:
    keys: list[int]
    fresh: bool = True
    tries: int = 0
    first_fault_at: float = math.inf
    exhausted_at: float = math.inf
    fault: Fault | None = None

    def halves(self) -> list["Pack"]:
        middle = len(self.keys) // 2
        parts = (self.keys[:middle], self.keys[middle:])
        return [Pack(keys, self.fresh, 0, self.first_fault_at, self.exhausted_at) for keys in parts]


def spread(suspects: list[list[int]], others: Iterable[list[int]]) -> Iterable[list[int]]:
    """Packs that have failed before, evenly among the others, which can then be their witnesses."""
    if not suspects:
        return others
    rest = list(others)
    places = [(at / len(suspects), keys) for at, keys in enumerate(suspects)]
    places += [(at / len(rest), keys) for at, keys in enumerate(rest, 1)]
    return [keys for _, keys in sorted(places)]


@dataclass
class Blame:
    max_attempts: int
    witness_sent_at: float = -math.inf
    failing: set[Pack] = field(default_factory=set)
    """The packs that have failed since the last success, without those known to be suspect."""
    _failing_since: float = math.inf
    _limited_since: float = math.inf

    @property
    def has_worked(self) -> bool:
        return self.witness_sent_at > -math.inf

    @property
    def in_outage(self) -> bool:
        return len(self.failing) >= OUTAGE

    def succeeded(self, sent_at: float) -> None:
        if sent_at > self.witness_sent_at:
            self.witness_sent_at = sent_at
        self.failing.clear()
        self._failing_since = self._limited_since = math.inf

    def costly_fault(self) -> Fault | None:
        """One that has come since the last success, and may have been billed."""
        faults = (pack.fault for pack in self.failing)
        return next((fault for fault in faults if fault and fault.may_have_run), None)

    def limited_too_long(self, now: float) -> bool:
        self._limited_since = min(self._limited_since, now)
        return now - self._limited_since > PATIENCE_WITH_LIMITS

    def failed(self, pack: Pack, fault: Fault, now: float, blamed: bool = False) -> Verdict:
        """Rows that were `blamed` before have had their witness, and a retry has no other rows."""
        outage = fault.kind == "outage"
        since = pack.exhausted_at if outage else pack.first_fault_at
        witnessed = (blamed or self.witness_sent_at > since) and (fault.may_have_run or not outage)
        pack.fault, pack.first_fault_at = fault, min(pack.first_fault_at, now)
        if not witnessed or (outage and not blamed):
            self.failing.add(pack)
            self._failing_since = min(self._failing_since, now)
        if self.in_outage:
            return "again"
        pack.tries += 1
        doubtful = fault.kind == "doubtful"
        few_tries = doubtful or isinstance(fault, Overdue)
        exhausted = pack.tries >= (max(2, self.max_attempts) if few_tries else SERVER_TRIES)
        if exhausted:
            pack.exhausted_at = min(pack.exhausted_at, now)
        if len(pack.keys) > 1 and (doubtful or (exhausted and witnessed)):
            return "split"
        if not exhausted:
            return "again"
        return "guilty" if witnessed else "undecided"

    def pause(self, pack: Pack, fault: Fault, now: float) -> float:
        if self.in_outage:
            wait = min(FIRST_PAUSE + (now - self._failing_since) / 20, LONGEST_PAUSE)
        else:
            wait = min(FIRST_PAUSE * 2 ** (pack.tries - 1), LONGEST_PAUSE)
        return max(wait, min(fault.retry_after or 0, PATIENCE))

    def gives_up(self, fault: Fault, now: float) -> bool:
        patient = self.has_worked and fault.kind != "doubtful"
        waited = now - self._failing_since
        return self.in_outage and waited > (PATIENCE if patient else PATIENCE_AT_START)

    def guilty_without_witness(self, pack: Pack, undecided: int, failed_before: bool) -> bool:
        """For the last few packs, in a run that has answers."""
        kind = pack.fault.kind if pack.fault else ""
        proof = failed_before or (self.has_worked and kind == "doubtful")
        return proof and undecided <= MOST_WITHOUT_WITNESS.get(kind, 0)
