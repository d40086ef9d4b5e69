"""Finding a rate limit that nobody stated, with few rejected calls.

Calls speed up until one is rejected, pause, and speed up again until a second one is. What was
accepted in between gives a first pace. From then on each rejection slows the pace a little and
each call quickens it, so that it settles just above the limit, whether the server counts by the
window or refills an allowance.
"""

import asyncio
import math
from collections import deque
from typing import Literal

# A first rate, and what each call adds to it, so that it grows as exp(step * time). All that is
# sent to a far server while its first rejection is on the way back is rejected too.
NEAR_START, REMOTE_START = (150.0, 3.0), (20.0, 0.3)
SECOND_STEP = 1.4
SECOND_PACE = 3.0  # times the calls of the second before the first rejection
# Before any rejection, a call need not wait if this many have passed for each one in flight.
PASSED_PER_CALL = 32

REJECTED_SHARE = 0.015
BRAKE = 0.7  # calls a second that a rejection takes off the pace
HARDEST_BRAKE = 0.06  # of the pace
OPENING_STEP = 0.2
QUIET_SECONDS, QUIET_CALLS = 2.0, 60
# Rejections by chance hold the pace below this, since each one starts a search or brakes.
NOISY_PACE, HEAVIEST_NOISE = 40, 0.45
DENSE_REJECTIONS, DENSE_CALLS = 12, 16  # so many among so few are no accident
CROWDED_CALLS = 48
# Retry-After counts whole seconds, so this stands for any shorter wait too. From a server that
# names no longer one, it holds for the rejected call alone once the search is over.
SHORTEST_HINT = 1.0
LONGEST_PAUSE = 30.0
LATENESS = 0.02  # made up for, since timers fire late
REMEMBERED = 50_000

Phase = Literal["first", "second", "opening", "tracking", "noise"]


class Limiter:
    """One task awaits `wait` before each call, and reports with `passed` or `limited`."""

    def __init__(self, remote: bool = False) -> None:
        self._phase: Phase = "first"
        self._rate, self._step = REMOTE_START if remote else NEAR_START
        self._next = self._resumed = self._last_hit = -math.inf
        self._sent = self._passed = self._rejected = self._sent_at_last_hit = 0
        self._times: deque[float] = deque(maxlen=REMEMBERED)
        """When calls were sent, without the rejected ones."""
        self._hit: float | None = None
        """When the call was sent that a pause of the search answers."""
        self._first_hit = self._second_hit = self._between_hits = 0.0
        self._trip = 1.0
        """The shortest time that a rejection took to arrive."""
        self._mark = (0.0, 0, 0)
        """An earlier pace, and the calls sent and rejected until then."""
        self._suspicious_drop = 0.4 if remote else 0.75
        self._longest_hint = 0.0
        self._refusals: deque[int] = deque(maxlen=DENSE_REJECTIONS)
        """How many calls had been sent at each of the latest rejections."""
        self._woken: asyncio.Future[None] | None = None

    @property
    def has_met_limit(self) -> bool:
        return self._rejected > 0

    async def wait(self) -> float:
        """Return the time, by the event loop's clock, once the next call may start."""
        loop = asyncio.get_running_loop()
        while (delay := self._next - (now := loop.time())) > 0 and not self._trusted():
            self._woken = loop.create_future()
            timer = loop.call_later(max(delay, 0.001), self._wake)
            try:
                await self._woken
            finally:
                timer.cancel()
        if self._hit is not None:
            self._resume(self._hit, now)
        self._sent += 1
        self._times.append(now)
        self._rate += self._step if self._phase != "tracking" else self._tracking_step(now)
        late = 0.001 if self._phase == "first" else LATENESS
        self._next = min(max(self._next, now - late), now) + 1 / self._rate
        return now

    def passed(self, sent_at: float) -> None:
        self._passed += 1
        if self._woken and self._trusted():
            self._wake()

    def limited(self, sent_at: float, retry_after: float | None) -> None:
        now = asyncio.get_running_loop().time()
        self._rejected += 1
        self._trip = min(self._trip, max(now - sent_at, 0.001))
        shut_for = sent_at - self._forget(sent_at)
        self._refusals.append(self._sent)
        if self._phase == "noise" and self._calls_among_refusals() < DENSE_CALLS:
            self._phase = "first"
        searching = self._phase in ("first", "second")
        pause = retry_after or 0
        self._longest_hint = max(self._longest_hint, pause)
        if searching and sent_at >= self._resumed:
            self._hit = sent_at if self._hit is None else min(self._hit, sent_at)
            pause = pause or SHORTEST_HINT
        elif self._longest_hint <= SHORTEST_HINT:
            pause = 0
        if shut_for > SHORTEST_HINT + 1.5 / self._rate:
            pause = max(pause, retry_after or min(max(1, shut_for / 2), LONGEST_PAUSE))
        elif self._phase == "opening" and sent_at >= self._resumed:
            self._settle(sent_at)
        elif self._phase == "tracking":
            self._brake(now)
        self._last_hit, self._sent_at_last_hit = now + pause, self._sent
        self._next = max(self._next, now + pause)

    def _calls_among_refusals(self) -> float:
        enough = len(self._refusals) == DENSE_REJECTIONS
        return self._sent - self._refusals[0] if enough else math.inf

    def _forget(self, sent_at: float) -> float:
        """Returns when the last call before this rejected one was sent that was not rejected."""
        for behind, time in enumerate(reversed(self._times), 1):
            if time == sent_at:
                del self._times[-behind]
                return self._times[-behind] if behind <= len(self._times) else sent_at
        return sent_at

    def _trusted(self) -> bool:
        return not self._rejected and (self._sent - self._passed) * PASSED_PER_CALL <= self._passed

    def _wake(self) -> None:
        if self._woken and not self._woken.done():
            self._woken.set_result(None)
        self._woken = None

    def _resume(self, hit: float, now: float) -> None:
        """Learn from a rejection, now that those of the calls behind it have come in as well."""
        self._hit, self._resumed = None, now
        if self._phase == "first":
            recent = sum(time > hit - 1 for time in self._times)
            self._rate = max(1, min(SECOND_PACE * recent, max(3, recent / 20) / self._trip))
            self._phase, self._step, self._first_hit = "second", SECOND_STEP, hit
        elif accepted := sum(time > self._first_hit for time in self._times):
            self._between_hits = accepted / max(hit - self._first_hit, 0.001)
            self._rate = 1.25 * self._between_hits
            self._phase, self._step, self._second_hit = "opening", OPENING_STEP, hit

    def _brake_size(self) -> float:
        return min(BRAKE, HARDEST_BRAKE * self._rate)

    def _tracking_step(self, now: float) -> float:
        """What balances the tolerated rejections, and more the longer there has been none."""
        calls = self._sent - self._sent_at_last_hit
        quiet = min((now - self._last_hit) / QUIET_SECONDS, calls / QUIET_CALLS)
        return min(self._brake_size() * REJECTED_SHARE * max(1, quiet) ** 3, SECOND_STEP)

    def _settle(self, hit: float) -> None:
        """The third rejection. An allowance that refills gives the same pace between any two."""
        accepted = sum(time > self._second_hit for time in self._times)
        between_hits = accepted / max(hit - self._second_hit, 0.001)
        refills = abs(between_hits - self._between_hits) <= 0.05 * between_hits + 0.5
        opening = accepted / max(hit - self._resumed, 1)
        self._rate = min(self._rate, between_hits if refills else max(opening, between_hits))
        self._rate = max(self._rate, self._between_hits)
        self._phase, self._mark = "tracking", (self._rate, self._sent, self._rejected)

    def _brake(self, now: float) -> None:
        self._rate -= self._brake_size()
        calls, seconds = self._sent - self._sent_at_last_hit, now - self._last_hit
        if calls >= QUIET_CALLS and seconds >= QUIET_SECONDS:
            # A saved-up allowance has let the pace overshoot, and its mean is nearer the limit.
            self._rate = min(self._rate, max(1.02 * calls / seconds, 0.8 * self._rate))
        among = self._calls_among_refusals()
        crowded = DENSE_CALLS <= among < CROWDED_CALLS
        if crowded and self._rate > max(NOISY_PACE, self._between_hits):
            # The pace is far too high for the brake. The calls that got through show the limit.
            self._rate = max(self._rate * (1 - DENSE_REJECTIONS / among), self._between_hits)
            self._refusals.clear()
        rate, sent, rejected = self._mark
        slowed = self._rate < rate * self._suspicious_drop
        share = (self._rejected - rejected) / max(1, self._sent - sent)
        if slowed and share < HEAVIEST_NOISE and self._rate < NOISY_PACE:
            # Slowing down has not helped: these rejections may have nothing to do with our pace.
            self._phase, self._step = "noise", SECOND_STEP
            self._suspicious_drop /= 2
        elif slowed or self._rate > rate:
            self._mark = (self._rate, self._sent, self._rejected)
