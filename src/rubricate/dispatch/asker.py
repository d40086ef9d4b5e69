"""Getting the answers that a run lacks, live or in batches, and never one that it has."""

import math
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from shlex import quote as shell_quote

import msgspec
import numpy as np

from rubricate.dispatch import approvals, shards
from rubricate.dispatch.desk import Desk
from rubricate.dispatch.plan import Plan
from rubricate.dispatch.purse import Purse, Tab
from rubricate.dispatch.quote import unknown_price
from rubricate.dispatch.stops import OutOfMoney, Stopped, stop_for
from rubricate.dispatch.submit import IN_PARTS, Submitter
from rubricate.dispatch.tally import Tally
from rubricate.errors import say
from rubricate.protocol.define import can_ask
from rubricate.providers.base import Fault
from rubricate.providers.prices import Prices, prices_for
from rubricate.providers.registry import wire_for
from rubricate.store.batches import Submission, lines_of, submissions
from rubricate.store.protocols import identity_notice, register
from rubricate.store.reliance import refuse_if_vanished
from rubricate.store.store import Store
from rubricate.study.model import Run, Study

FRUITLESS_ROUNDS = 3


class Asker:
    def __init__(self, study: Study, run: Run, plan: Plan, offline: bool = False) -> None:
        self.study, self.run, self.plan, self.offline = study, run, plan, offline
        self.provider = run.protocol.provider
        self.store = Store(study.root)
        self.wire = wire_for(plan.definition, self.provider, study.folder, plan.outline.requests)
        self.tally = Tally(plan, self.wire, self.store)
        self.desk = Desk(self.store, self.provider, self.wire)
        self.open: list[Submission] = []
        """The open batches that hold keys of this run."""
        self.obtained = 0
        """The answers that were not in the store when this job's turn came."""
        self.latest: dict[str, Submission] = {}
        """Batches as last seen, with counts that are newer than the store's."""
        self._batch_keys: dict[str, list[int]] = {}
        self._unreachable: set[str] = set()
        self._most_requests = math.inf
        self._told_of_parts = False
        self._fruitless = 0
        self._standing = (0, 0)
        self._held_up: Stopped | None = None

    @cached_property
    def prices(self) -> Prices | None:
        return prices_for(self.provider, self.run.execution, self.plan.definition.options)

    @property
    def approve_command(self) -> str:
        name = shell_quote(self.run.name.partition("/")[0])
        return f"rubricate approve {name}{self.study.config_flag}"

    @contextmanager
    def turn(self, when_taken: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Jobs that share a provider take turns at sending, and at collecting."""
        with shards.turn(self.store, self.plan, self.provider, when_taken):
            yield

    def keys_in(self, submission: Submission) -> list[int]:
        outline = self.plan.outline
        if (submission.fingerprint, submission.draw) != (outline.fingerprint, outline.draw):
            return []
        if submission.token not in self._batch_keys:
            lines = lines_of(self.store, submission)
            keys = (key for line in lines for key in self.plan.keys_of(line.rows, line.replicate))
            self._batch_keys[submission.token] = [key for key in keys if key is not None]
        return self._batch_keys[submission.token]

    def survey(self) -> np.ndarray:
        """Read the store. Returns the keys that have no answer and are in no open batch."""
        self.open = [one for one in submissions(self.store) if one.is_open and self.keys_in(one)]
        self.tally.catch_up()
        to_ask = self.tally.pending()
        for submission in self.open:
            to_ask[self.keys_in(submission)] = False
        return to_ask

    def followed(self) -> list[Submission]:
        """This run's batches, and those that an edit has left without a run on this provider."""
        fingerprint, provider = self.plan.outline.fingerprint, self.run.protocol.provider_name
        return [
            submission
            for submission in submissions(self.store)
            if submission.fingerprint == fingerprint
            or (submission.provider, submission.kind) == (provider, self.provider.kind)
        ]

    def queued(self) -> list[Submission]:
        """The open batches, of any run, whose end will free money and room in the queue."""
        followed = self.followed()
        return [one for one in followed if one.is_open and one.token not in self._unreachable]

    def step(self) -> bool:
        """Do all that can be done without waiting. True once every key is resolved."""
        with self.turn():
            self.tally.catch_up()
            had = self.tally.answered.count(True)
            self._follow_batches()
            to_ask = self.survey()
            self._weigh_faults()
            if to_ask.any() and not self._held_up:
                self._ask(to_ask)
                self.survey()
            self.obtained += self.tally.answered.count(True) - had
        if not self.tally.pending().any():
            return True
        if self._held_up and not self.open:
            raise self._held_up
        return False

    def refresh(self, seen: Container[str] = ()) -> list[str]:
        """Look at the open batches once, unless a job is doing so. Returns what went wrong."""

        def leave_it() -> None:
            raise TimeoutError

        try:
            if any(one.is_open and one.token not in seen for one in self.followed()):
                with suppress(TimeoutError), self.turn(leave_it):
                    self._follow_batches()
        except Stopped as stop:
            return [f"{self.run.name}: {stop}"]
        return []

    def _follow_batches(self) -> None:
        self._unreachable.clear()
        for submission in [] if self.offline else self.followed():
            if submission.stage == "cleaned":
                continue
            try:
                self.latest[submission.token] = self.desk.follow(submission)
            except Fault as fault:
                self._unreachable.add(submission.token)
                if submission.is_open and self.keys_in(submission):
                    raise Stopped(
                        f"its batch {submission.id or 'with a lost reply'} cannot be followed: "
                        f"{fault.message.rstrip('.')}. If another copy of this study has collected "
                        "it, merge that copy's store/ into this one (git pull, or copy its files "
                        "in) and run snakemake again. Only if it is gone for good, give it up "
                        "with rubricate cancel: its answers must then be bought again."
                    ) from None

    def _weigh_faults(self) -> None:
        """Hold up the run if batches fail in a way that sending more would not cure."""
        faults, self.desk.faults = self.desk.faults, {}
        if hopeless := faults.get("billing") or faults.get("setup"):
            self._held_up = stop_for(hopeless)
        if "queue_full" in faults:
            refused, queued = self.desk.refused, sum(one.requests for one in self.queued())
            self._most_requests = min(self._most_requests, max(1, queued, refused // 2))
            if refused > 1 or queued:
                return
        if faults:
            self._fruitless = 0 if self._has_advanced() else self._fruitless + 1
            if self._fruitless >= FRUITLESS_ROUNDS:
                self._held_up = stop_for(next(iter(faults.values())))

    def _has_advanced(self) -> bool:
        setbacks = self.tally.setbacks.values()
        used = sum(s.attempts > 0 or s.pack_cap < math.inf for some in setbacks for s in some)
        before, self._standing = self._standing, (self.tally.answered.count(True), used)
        return before != self._standing

    def _ask(self, to_ask: np.ndarray) -> None:
        refuse_if_vanished(self.store, self.run, self.tally.reader, self.plan.outline.fingerprint)
        if notice := identity_notice(self.store, self.plan.definition):
            say(f"{self.run.name}: {notice}")
        purse, allowed = self._allowance(to_ask)
        if not allowed.any():
            if self.open:
                return
            raise Stopped(f"approval is needed to buy them. Next: {self.approve_command}")
        register(self.store, self.run.protocol.name, self.plan.definition, self.plan.outline.fields)
        try:
            if self.run.execution == "sync":
                self._send_live(allowed, purse)
            else:
                self._submit(allowed, purse)
        except OutOfMoney:
            # An approval that has changed is read again at the next step.
            if purse and not (self.queued() or purse.is_outdated()):
                raise Stopped(purse.why_empty(self.approve_command)) from None
        except Fault as fault:
            raise stop_for(fault) from None

    def _allowance(self, to_ask: np.ndarray) -> tuple[Purse | None, np.ndarray]:
        if self.offline and self.provider.kind != "local":
            raise Stopped("they are not in the store. Run again without offline=true.")
        if not can_ask(self.run.protocol, self.plan.definition):
            raise Stopped(
                "its stored version never answered them, and the provider is now another model. "
                "Select only rows that it answered, or restore the provider."
            )
        if self.prices is None:
            raise Stopped(unknown_price(self.run))
        if self.prices.free:
            return None, to_ask
        edition = approvals.edition(approvals.approval_path(self.store, self.run.name))
        approval, covered = approvals.standing(self.store, self.plan)
        budget = self.study.config.budget.cap
        purse = Purse(self.store, self.run.name, approval, edition, budget) if approval else None
        return purse, to_ask & covered

    def _send_live(self, allowed: np.ndarray, purse: Purse | None, probe: bool = False) -> None:
        from rubricate.dispatch.live import Live
        from rubricate.dispatch.recorder import Recorder

        prices = self._probe_prices() if probe else self.prices
        assert prices
        with ExitStack() as stack:
            tab = stack.enter_context(closing(Tab(purse))) if purse else None
            recorder = stack.enter_context(Recorder(self.store, self.tally))
            live = Live(self.tally, self.wire, prices, tab, probe, self.provider.is_remote)
            live.send(np.flatnonzero(allowed).tolist(), recorder, self.offline)
        if not (probe and live.proven) and (self.tally.pending() & allowed).any():
            messages = (call.failure.message for call in self.tally.failed_calls().values())
            raise Stopped(
                f"their calls failed, and are not scored: {next(messages, '')} "
                "rubricate status lists them, and snakemake asks for them again."
            )

    def _probe_prices(self) -> Prices | None:
        """Where only batch prices are configured, live calls cost twice as much."""
        batch = self.prices
        if batch and batch.source == "config" and not self.provider.prices("sync"):
            rates = ("input", "output", "cache_read", "cache_write")
            return msgspec.structs.replace(batch, **{k: 2 * getattr(batch, k) for k in rates})
        return prices_for(self.provider, "sync", self.plan.definition.options) or batch

    def _submit(self, allowed: np.ndarray, purse: Purse | None) -> None:
        assert self.prices
        proven = True in self.tally.answered or (self.run.scored and self.tally.measured.rows)
        if not proven and not self.open:
            self._send_live(allowed, purse, probe=True)
            allowed = allowed & self.tally.pending()
        self._has_advanced()
        name = self.run.protocol.provider_name
        submitter = Submitter(self.desk, self.tally, name, self.prices, purse)
        for number, segment in enumerate(self.plan.outline.segments):
            keys = (segment.start + np.flatnonzero(allowed[segment.start : segment.stop])).tolist()
            busy = bool(self.queued())
            if not keys or (busy and self._most_requests < math.inf):
                continue
            # Money that open batches hold mostly comes back, so a segment waits to go whole.
            submission = submitter.submit(number, keys, self._most_requests, in_part=not busy)
            if submission is None:
                raise OutOfMoney
            if not submission.is_open:
                self._weigh_faults()
                return
            say(f"{self.run.name}: submitted segment {number}, {submission.requests:,} requests.")
            if submitter.ran_short and not self._told_of_parts:
                self._told_of_parts = True
                say(f"{self.run.name}: {IN_PARTS}")

    def cancel(self, segments: range) -> list[Submission]:
        """Cancel this run's open batches among these segments, and collect what has ended."""
        chosen = (one for one in self.followed() if one.is_open and one.segment in segments)
        own = [one for one in chosen if one.run == self.run.name or self._is_orphan(one)]
        return [self.desk.cancel(submission) for submission in own]

    def _is_orphan(self, submission: Submission) -> bool:
        return submission.run not in self.study.runs and bool(self.keys_in(submission))
