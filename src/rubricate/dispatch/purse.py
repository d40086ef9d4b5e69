"""Reserving money before it can be spent, inside an approval and the study's budget."""

import math
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rubricate.dispatch.approvals import Approval, approval_path, edition
from rubricate.errors import dollars
from rubricate.store.money import Accounts, Charge
from rubricate.store.store import Store

# Live calls reserve for this many more at a time, to spare the store a record for each.
CALLS_AHEAD = 64
SHARE_AHEAD = 1 / 8
ROUNDING = 1e-12


def charge(
    store: Store, account: str, revision: int, usd: float, settled: bool, run: str, approval: str
) -> None:
    store.add("money", Charge(account, revision, usd, settled, run, approval, time.time()))


class Purse:
    def __init__(
        self,
        store: Store,
        run: str,
        approval: Approval,
        read: tuple[int, ...],
        budget: float | None,
    ) -> None:
        """`read` is the approval's edition just before it was read."""
        self.store = store
        self.run = run
        self.approval = approval
        self.budget = math.inf if budget is None else budget
        self._accounts = Accounts(store)
        self._path, self._read = approval_path(store, run), read

    def is_outdated(self) -> bool:
        return edition(self._path) != self._read

    @contextmanager
    def room(self) -> Iterator[float]:
        """What may still be reserved. No other job can reserve until the block ends."""
        with self.store.lock("money"):
            yield min(self._left()) + ROUNDING

    def _left(self) -> tuple[float, float]:
        """Of the approval, and of the budget."""
        charges = self._accounts.charges()
        own = sum(item.usd for item in charges if item.approval == self.approval.id)
        allowed = 0 if self.is_outdated() else self.approval.usd
        return allowed - own, self.budget - sum(item.usd for item in charges)

    def why_empty(self, approve: str) -> str:
        approved, budgeted = self._left()
        if budgeted <= approved:
            return (
                f"the next request could take the study over its budget of {dollars(self.budget)} "
                f"({dollars(max(0, budgeted))} is left). To go on, raise budget.max_usd (and "
                "max_estimated_usd, if set) and run snakemake again."
            )
        return (
            f"the next request could cost more than the {dollars(max(0, approved))} left of the "
            f"{dollars(self.approval.usd)} approved. To go on: {approve}"
        )


class Tab:
    """The account of one stretch of live calls. The store always holds at least what it owes."""

    def __init__(self, purse: Purse) -> None:
        self.purse = purse
        self.spent = self._in_flight = self._reserved = 0.0
        self._account = secrets.token_hex(16)
        self._revision = 0

    def take(self, worst: float) -> bool:
        """Whether a call that may cost this much can start."""
        if self.purse.is_outdated():
            return False
        short = self.spent + self._in_flight + worst - self._reserved
        if short > ROUNDING:
            with self.purse.room() as room:
                if short > room:
                    return False
                ahead = min(CALLS_AHEAD * worst, (room - short) * SHARE_AHEAD)
                self._record(self._reserved + short + ahead, settled=False)
        self._in_flight += worst
        return True

    def settle(self, worst: float, usd: float) -> None:
        self._in_flight -= worst
        self.spent += usd

    def close(self) -> None:
        """Calls that are still in flight were cut off, and may have been billed in full."""
        if self._revision:
            self._record(self.spent + max(0, self._in_flight), settled=True)

    def _record(self, usd: float, settled: bool) -> None:
        purse = self.purse
        self._revision += 1
        charge(
            purse.store, self._account, self._revision, usd, settled, purse.run, purse.approval.id
        )
        self._reserved = usd
