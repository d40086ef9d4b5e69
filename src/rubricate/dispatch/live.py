"""Live calls: as many at once as the provider takes, each reply stored as it arrives."""

import asyncio
import heapq
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import count
from time import monotonic

import msgspec

from rubricate.dispatch.blame import Blame, Pack, spread
from rubricate.dispatch.limiter import Limiter
from rubricate.dispatch.progress import Progress
from rubricate.dispatch.purse import Tab
from rubricate.dispatch.recorder import Recorder
from rubricate.dispatch.stops import Interrupted, OutOfMoney, Stopped, stop_for
from rubricate.dispatch.tally import NAMED_FAULTS, Tally
from rubricate.protocol.replies import Failure
from rubricate.protocol.request import Request
from rubricate.providers.base import Caller, Fault, Reply, Wire
from rubricate.providers.prices import Prices
from rubricate.signals import endings
from rubricate.store.answers import Entry

CAUTIOUS_CALLS = 8
UNUSABLE_REPLIES = 20
LONG_PROMPT_TOKENS = 500
SECONDS_TO_LAND = 3
TICK_SECONDS = 0.25


def _own_words(request: Request) -> int:
    """The words of the rows alone, since a server may leave a cached prefix out of its count."""
    cells = (str(cell) for row in request.records for cell in row.values())
    words = sum(len(cell.split()) for cell in cells)
    # The prompt may leave a sent field out.
    return words if words < LONG_PROMPT_TOKENS / 2 else min(words, len(request.user.split()))


class Live:
    """One stretch of calls. A `probe` makes one at a time, and ends at the first that works."""

    def __init__(
        self, tally: Tally, wire: Wire, prices: Prices, tab: Tab | None, probe: bool, remote: bool
    ) -> None:
        self.tally, self.plan, self.outline = tally, tally.plan, tally.plan.outline
        self.wire, self.prices, self.tab, self.probe = wire, prices, tab, probe
        self.blame = Blame(self.outline.max_attempts)
        self.limiter = Limiter(remote)
        self.proven = True in tally.answered
        self.unusable = 0
        self.stop: BaseException | None = None
        self.in_flight: set[asyncio.Task[None]] = set()
        self.retries: deque[Pack] = deque()
        self.paused: list[tuple[float, int, Pack]] = []
        self.undecided: list[Pack] = []
        self.quiet_until = 0.0
        self._order = count()
        self._signals = ExitStack()
        self._checks_clipping = self.plan.definition.kind == "openai_compatible"

    def send(self, keys: list[int], recorder: Recorder, offline: bool) -> None:
        self.recorder = recorder
        failed = self.tally.failed_calls()
        suspects = list(self.tally.packs([key for key in keys if key in failed]))
        others = self.tally.packs([key for key in keys if key not in failed])
        self.fresh: Iterator[Pack] = map(Pack, spread(suspects, others))
        self.upcoming = deque(filter(None, [next(self.fresh, None), next(self.fresh, None)]))
        if sys.platform == "win32":
            asyncio.run(self._run(offline))
        else:
            import uvloop

            with self._signals:
                uvloop.run(self._run(offline))

    async def _run(self, offline: bool) -> None:
        self.loop = asyncio.get_running_loop()
        self.changed = asyncio.Event()
        try:
            async with self.wire.connect(offline) as caller:
                with closing(Progress(self.tally)) as progress:
                    await self._supervise(caller, progress)
        except Fault as fault:
            raise stop_for(fault) from None
        self._close_cases()

    async def _supervise(self, caller: Caller, progress: Progress) -> None:
        feeder = asyncio.create_task(self._feed(caller))
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            for number in endings():
                # uvloop leaves its handler behind, which would swallow a later Ctrl-C.
                self._signals.callback(signal.signal, number, signal.getsignal(number))
                self.loop.add_signal_handler(number, self._interrupt)
        landing_by = None
        for tick in count(1):
            waiting = {feeder} if not feeder.done() else self.in_flight
            if not waiting or (landing_by and monotonic() > landing_by):
                break
            await asyncio.wait(waiting, timeout=TICK_SECONDS)
            if feeder.done() and not feeder.cancelled():
                self.stop = self.stop or feeder.exception()
            if self.stop:
                feeder.cancel()
            if isinstance(self.stop, Interrupted):
                landing_by = landing_by or monotonic() + SECONDS_TO_LAND
            self.changed.set()  # A timer may fire early, and leave the feeder asleep.
            progress.tick()
            if tick % 8 == 0:
                await asyncio.to_thread(self.recorder.sync)
        for task in self.in_flight:
            task.cancel()

    def _interrupt(self) -> None:
        self.stop = Interrupted("the run was interrupted. Run snakemake again to go on.")

    def _window(self, caller: Caller) -> int:
        if self.probe or self.blame.in_outage:
            return 1
        return caller.concurrency if self.proven else min(CAUTIOUS_CALLS, caller.concurrency)

    async def _feed(self, caller: Caller) -> None:
        while not self.stop and not (self.probe and self.proven):
            pack = self._next_pack() if len(self.in_flight) < self._window(caller) else None
            if pack is None:
                if not (self.in_flight or self.paused or self.retries or self.upcoming):
                    return
                await self._wait_for_change()
                continue
            request, estimate, most = self.plan.request(pack.keys)
            worst = self.prices.worst(most, request.max_output_tokens) if self.tab else 0
            sent_at = await self.limiter.wait()
            while self.tab and not self.stop and not self.tab.take(worst):
                if not self.in_flight:
                    # Where failing calls have used up the money, more of it would not help.
                    raise stop_for(fault) if (fault := self.blame.costly_fault()) else OutOfMoney
                await self._wait_for_change()
            if not self.stop:
                call = self._call(caller, pack, request, estimate, worst, sent_at)
                self.in_flight.add(self.loop.create_task(call))

    async def _wait_for_change(self) -> None:
        self.changed.clear()
        await self.changed.wait()

    def _next_pack(self) -> Pack | None:
        if self.paused or self.quiet_until:
            now = monotonic()
            if now < self.quiet_until:
                return None
            self.quiet_until = 0
            while self.paused and self.paused[0][0] <= now:
                self.retries.append(heapq.heappop(self.paused)[2])
        # The last new pack waits for the others, in case one of them needs a witness. Calls that
        # a rate limit spreads out are witnesses for each other.
        if len(self.upcoming) == 1 and not (self.blame.in_outage or self.limiter.has_met_limit):
            if self.retries:
                return self.retries.popleft()
            if self.in_flight or self.paused:
                return None
        if self.upcoming:
            self.upcoming.extend(filter(None, [next(self.fresh, None)]))
            return self.upcoming.popleft()
        return self.retries.popleft() if self.retries else None

    async def _call(
        self, caller: Caller, pack: Pack, request: Request, estimate: int, worst: float, at: float
    ) -> None:
        try:
            started = monotonic()
            try:
                body = await caller(request)
            except Fault as fault:
                cost = worst if fault.may_have_run else 0
                self._on_fault(pack, fault, at)
            else:
                self.limiter.passed(at)
                usd = self._on_reply(pack, request, estimate, body, started)
                cost = worst if usd is None else usd
            if self.tab:
                self.tab.settle(worst, cost)
        except Exception as error:
            self.stop = self.stop or error
        finally:
            self.stop = self.stop or self.recorder.trouble
            self.in_flight.discard(asyncio.current_task())
            self.changed.set()

    def _entry(self, pack: Pack) -> Entry:
        rows, replicate = self.plan.row_hashes(pack.keys), self.plan.replicate(pack.keys[0])
        outline = self.outline
        return Entry(rows, replicate, outline.draw, self.tally.now(), outline.max_output_tokens)

    def _on_reply(
        self, pack: Pack, request: Request, estimate: int, body: bytes, started: float
    ) -> float | None:
        reply, entry = self.wire.read(body), self._entry(pack)
        entry.estimate, entry.body = estimate, msgspec.Raw(body)
        entry.usd = self.prices.cost(reply.usage)
        if self._checks_clipping and min(estimate, len(request.user)) > LONG_PROMPT_TOKENS:
            entry.words = _own_words(request)
        self._keep(pack, entry, reply)
        self.blame.succeeded(started)
        if self.undecided:
            self.retries += self.undecided
            self.undecided = []
        return entry.usd

    def _keep(self, pack: Pack, entry: Entry, reply: Reply | None = None) -> None:
        self.recorder.write(entry)
        _, outcomes = self.tally.add(entry, reply)
        failures = [outcome for _, outcome in outcomes if type(outcome) is Failure]
        if len(failures) < len(outcomes) or (reply and self.outline.scored):
            self.proven = True
        if not failures:
            return
        again = [key for key in pack.keys if self.tally.is_pending(key)]
        self.retries += (Pack(keys, fresh=False) for keys in self.tally.packs(again))
        self.unusable += pack.fresh
        if self.unusable == UNUSABLE_REPLIES and not self.proven:
            sample = f" The last reply was: {reply.text[:200]!r}" if reply else ""
            self.stop = self.stop or Stopped(
                f"none of its first {UNUSABLE_REPLIES} replies could be used, so check the prompt, "
                f"the model and its limits. {failures[0].message}{sample}"
            )

    def _fault_entry(self, pack: Pack, fault: Fault, guilty: bool = False) -> Entry:
        entry = self._entry(pack)
        entry.fault, entry.message = fault.kind, fault.message
        entry.attempts = self.outline.max_attempts * guilty
        return entry

    def _note(self, pack: Pack, guilty: bool = False) -> None:
        """Store the fault of a pack that this command will not send again."""
        if pack.fault:
            entry = self._fault_entry(pack, pack.fault, guilty)
            self.recorder.write(entry)
            self.tally.add(entry)

    def _on_fault(self, pack: Pack, fault: Fault, sent_at: float) -> None:
        now, blame = monotonic(), self.blame
        if fault.kind in ("rate_limit", "queue_full"):
            self.limiter.limited(sent_at, fault.retry_after)
            self._pause(pack, fault.retry_after or 0)
            if blame.limited_too_long(now):
                self.stop = self.stop or stop_for(fault)
            return
        self.limiter.passed(sent_at)
        blamed = all(map(self.tally.was_blamed, pack.keys))
        if fault.kind in NAMED_FAULTS:
            self._keep(pack, self._fault_entry(pack, fault))
        elif fault.kind in ("setup", "billing"):
            self.stop = self.stop or stop_for(fault)
        elif (verdict := blame.failed(pack, fault, now, blamed)) == "split":
            self.retries += pack.halves()
        elif verdict == "guilty":
            self._note(pack, guilty=True)
        elif verdict == "undecided":
            self.undecided.append(pack)
        else:
            pause = blame.pause(pack, fault, now)
            self._pause(pack, pause)
            if blame.in_outage:
                self.quiet_until = max(self.quiet_until, now + pause)
            if blame.gives_up(fault, now):
                self.stop = self.stop or stop_for(fault)

    def _pause(self, pack: Pack, seconds: float) -> None:
        heapq.heappush(self.paused, (monotonic() + seconds, next(self._order), pack))
        self.loop.call_later(seconds + 0.002, self.changed.set)

    def _close_cases(self) -> None:
        """Decide on the packs that failed with no witness, and raise whatever ended the calls."""
        can_tell = True in self.tally.answered and not self.stop
        left = [*self.retries, *(pack for _, _, pack in self.paused)]
        for pack in self.undecided:
            key, kind = pack.keys[0], pack.fault and pack.fault.kind
            before = any(setback.fault == kind for setback in self.tally.setbacks.get(key, ()))
            guilty = self.blame.guilty_without_witness(pack, len(self.undecided), before)
            if guilty and can_tell and len(pack.keys) == 1:
                self._note(pack, guilty=True)
            else:
                left.append(pack)
                self.stop = self.stop or (stop_for(pack.fault) if pack.fault else None)
        for pack in left:
            self._note(pack)
        if self.stop:
            raise self.stop
