"""Finding a rate limit that nobody stated, with few rejected calls.

Calls speed up until one is rejected, pause, and speed up again until a second one is. The two
moments show what kind of limit it is. A server that counts calls by the window then gets a
window's quota in one burst, and one whose allowance refills gets an even pace. Whenever a
rejection is affordable, calls speed up again to see whether the limit has moved.
"""

import asyncio
import math
from collections import deque
from typing import Literal

import numpy as np

from rubricate.dispatch.rate_models import fit_bucket, fit_window

# While searching, each call adds a step to the rate, so that the rate grows as exp(step * time).
FIRST_RATE = 150.0
FIRST_STEP = 3.0
# All that is sent to a far server while its first rejection is on the way back is rejected too.
REMOTE_START = (20.0, 0.3)
SECOND_STEP = 1.4
SECOND_PACE = 3.0  # times the calls of the second before the first rejection
PROBE_STEP = 0.3
# Before any rejection, a call need not wait if this many have passed for each one in flight.
PASSED_PER_CALL = 32
MARGIN = 0.02  # seconds added to a window, for uneven delays
BURST_SHARE = 0.1  # of its window
# What looking for a higher limit may cost, as shares of the calls and of the time.
REJECTED_SHARE = 0.035
IDLE_SHARE = 0.02
PROBE_SECONDS = (3.0, 30.0)
NOISE_CALLS = 4  # three rejections within this many calls are no accident
LATENESS = 0.02  # made up for, since timers fire late
REMEMBERED = 50_000
HISTORY_SECONDS = 120

Phase = Literal["first", "second", "bursts", "even", "noise"]


class Limiter:
    """One task awaits `wait` before each call, and reports with `passed` or `limited`."""

    def __init__(self, remote: bool = False) -> None:
        self._phase: Phase = "first"
        self._first = REMOTE_START if remote else (FIRST_RATE, FIRST_STEP)
        self._rate, self._step = self._first
        self._next = self._probe_at = self._resumed = -math.inf
        self._probe_after = 0.0
        self._sent = self._passed = self._rejected = 0
        self._times: deque[float] = deque(maxlen=REMEMBERED)
        """When calls were sent, without the rejected ones."""
        self._hit: float | None = None
        """When the first call was sent that was rejected since calls last resumed."""
        self._hits: deque[float] = deque(maxlen=4)
        self._since_hit = 0
        self._refusals: deque[int] = deque(maxlen=3)
        """How many calls had been sent at each of the latest rejections."""
        self._surprises = 0
        """Rejections in a row that came at a pace thought safe."""
        self._shut = 0.0
        """The longest time for which the server is known to have taken nothing."""
        self._trip = 1.0
        """The shortest time that a rejection took to arrive."""
        self._quota = self._window = 0
        self._refill_seconds = 0.0
        self._woken: asyncio.Future[None] | None = None

    async def wait(self) -> float:
        """Return the time, by the event loop's clock, once the next call may start."""
        loop = asyncio.get_running_loop()
        while True:
            now = loop.time()
            if self._hit is not None and now >= self._next:
                self._resume(self._hit, now)
            if self._trusted() or (delay := self._due() - now) <= 0:
                break
            self._woken = loop.create_future()
            timer = loop.call_later(max(delay, 0.001), self._wake)
            try:
                await self._woken
            finally:
                timer.cancel()
        self._sent += 1
        self._since_hit += 1
        self._times.append(now)
        if self._probing(now):
            self._rate += self._step
        late = LATENESS if self._phase == "even" else 0.001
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
        self._next = max(self._next, now + (retry_after or 0))
        self._shut = max(self._shut, retry_after or 0)
        if sent_at < self._resumed:
            return  # already answered by a pause
        for behind, time in enumerate(reversed(self._times), 1):
            if time == sent_at:
                del self._times[-behind]
                break
        self._since_hit -= 1
        self._refusals.append(self._sent)
        if self._phase == "noise":
            if len(self._refusals) < 3 or self._sent - self._refusals[0] > NOISE_CALLS:
                return
            self._phase = "first"
        self._hit = sent_at if self._hit is None else min(self._hit, sent_at)
        self._next = max(self._next, now + self._pause(sent_at))

    @property
    def has_met_limit(self) -> bool:
        return self._rejected > 0

    def _trusted(self) -> bool:
        return not self._rejected and (self._sent - self._passed) * PASSED_PER_CALL <= self._passed

    def _wake(self) -> None:
        if self._woken and not self._woken.done():
            self._woken.set_result(None)
        self._woken = None

    def _probing(self, now: float) -> bool:
        return now >= self._probe_at and (
            self._sent >= self._probe_after or now >= self._resumed + PROBE_SECONDS[1]
        )

    def _due(self) -> float:
        full = self._phase == "bursts" and len(self._times) >= self._quota
        # A probe lengthens a burst, when a pause is due anyway.
        if full and not self._probing(self._times[-1]):
            return max(self._next, self._times[-self._quota] + self._window + MARGIN)
        return self._next

    def _pause(self, sent_at: float) -> float:
        if self._since_hit <= 0 and self._times:  # still shut
            return min(max(1.0, (sent_at - self._times[-1]) / 2), PROBE_SECONDS[1])
        if self._phase == "even":
            return min(1.0, self._refill_seconds)
        return MARGIN if self._phase == "bursts" else 1.0

    def _resume(self, hit: float, now: float) -> None:
        """Learn from a rejection, now that those of the calls behind it have come in as well."""
        self._hit, self._resumed = None, now
        accepted, self._since_hit = self._since_hit > 0, 0
        if not self._times:
            return
        self._hits.append(hit)
        times = np.array(self._times)
        if not accepted:
            self._shut = max(self._shut, hit - times[-1])
            if self._phase != "bursts":
                return
        times = times[times > self._hits[0] - HISTORY_SECONDS]
        hits = [hit for hit in self._hits if len(times) and hit >= times[0]]
        recent = max(1, int(np.sum(times > hit - 1)))
        self._surprises = 0 if self._probing(hit) else self._surprises + 1
        if self._surprises >= 2:
            # Slowing down did not help: the rejections may have nothing to do with our pace.
            self._search("noise", recent, SECOND_STEP, now)
            return
        if len(hits) < 2 or self._phase == "first":
            # Whatever is sent while a rejection is on its way back is rejected too.
            pace = min(SECOND_PACE * recent - 2, max(10, recent / 10) / self._trip)
            self._search("second", pace, SECOND_STEP, now)
            return
        window = fit_window(times, hits, self._shut)
        if window and self._phase == "second" and window[1] == 1 and recent >= 2 * window[0]:
            window = None  # two whole windows are less likely than a small bucket
        if window and self._phase == "even" and self._refill_seconds < window[1] / 3:
            window = None  # even calls fit a window too, but this server took no burst
        if window:
            self._quota, self._window = window
            self._phase, self._step = "bursts", FIRST_STEP
            self._rate = self._quota / self._window / BURST_SHARE
            self._plan_probe(now, idle=BURST_SHARE if self._shut else 0)
        elif self._phase == "bursts" and len(hits) == self._hits.maxlen:
            # A window that explained several rejections has changed, so the search starts again.
            self._search("first", *self._first, now)
            self._next = now + 1
        else:
            self._rate, depth = fit_bucket(times, hits)
            self._refill_seconds = depth / self._rate
            idle = self._shut - self._refill_seconds if self._phase == "even" else 0
            self._phase, self._step = "even", PROBE_STEP
            self._plan_probe(now, idle)

    def _search(self, phase: Phase, rate: float, step: float, now: float) -> None:
        self._phase, self._rate, self._step = phase, rate, step
        self._probe_at, self._probe_after = now, 0
        if phase != "second":
            for history in (self._times, self._hits, self._refusals):
                history.clear()

    def _plan_probe(self, now: float, idle: float) -> None:
        """`idle` is the time that a rejection wastes."""
        self._probe_at = now + min(max(idle / IDLE_SHARE, PROBE_SECONDS[0]), PROBE_SECONDS[1])
        earned = (self._rejected + 1) / REJECTED_SHARE
        self._probe_after = min(earned, self._sent + 2 / REJECTED_SHARE)
