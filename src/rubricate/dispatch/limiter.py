"""Finding a rate limit that nobody stated, with few rejected calls.

Calls speed up until one is rejected, which shows how large a burst the server takes. After a
pause they start again, more slowly. If the second rejection comes after as many calls as the
first, the server counts calls by the second, and gets that many in one burst each second.
Otherwise its allowance refills as time passes, and it gets an even pace at the rate measured.
Whenever a rejection is affordable, calls speed up again to see whether the limit has moved.
"""

import asyncio
import math
from bisect import bisect_left
from collections import deque
from typing import Literal

# While searching, each call adds a step to the rate, so that the rate grows as exp(step * time).
FIRST_RATE = 150.0
FIRST_STEP = 3.0
SECOND_STEP = 1.4
PROBE_STEP = 0.3
# Before any rejection, a call need not wait if this many have passed for each one in flight.
PASSED_PER_CALL = 32
SECOND = 1.02  # a server's second, with room for uneven delays
BURST_SECONDS = 0.1
# What looking for a higher limit may cost, as shares of the calls and of the time.
REJECTED_SHARE = 0.035
IDLE_SHARE = 0.02
PROBE_SECONDS = (3.0, 30.0)
LATENESS = 0.02  # made up for, since timers fire late
REMEMBERED = 50_000


class Limiter:
    """One task awaits `wait` before each call, and reports with `passed` or `limited`."""

    def __init__(self) -> None:
        self._phase: Literal["first", "second", "bursts", "even"] = "first"
        self._rate, self._step = FIRST_RATE, FIRST_STEP
        self._next = self._probe_at = self._resumed = -math.inf
        self._probe_after = 0.0
        self._sent = self._passed = self._rejected = 0
        self._times: deque[float] = deque(maxlen=REMEMBERED)
        """When calls were sent, without the rejected ones."""
        self._hit: float | None = None
        """When the first call was sent that was rejected since calls last resumed."""
        self._last_hit = 0.0
        self._since_hit = 0
        self._quota = 0
        """Calls accepted in the second before a rejection."""
        self._depth = 0.0
        """The largest burst that the server takes."""
        self._held_rate = 0.0
        self._woken: asyncio.Future[None] | None = None

    async def wait(self) -> float:
        """Return the time, by the event loop's clock, once the next call may start."""
        loop = asyncio.get_running_loop()
        while True:
            now = loop.time()
            if self._hit is not None and now >= self._next:
                self._resume(self._hit, now)
            if self._trusted() or (delay := self._due(now) - now) <= 0:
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
        self._next = max(self._next, now + (retry_after or 0))
        if sent_at < self._resumed:
            return  # already answered by a pause
        if self._times:
            self._times.pop()
        self._since_hit -= 1
        self._hit = sent_at if self._hit is None else min(self._hit, sent_at)
        self._next = max(self._next, now + self._pause(sent_at))

    def _trusted(self) -> bool:
        return not self._rejected and (self._sent - self._passed) * PASSED_PER_CALL <= self._passed

    def _wake(self) -> None:
        if self._woken and not self._woken.done():
            self._woken.set_result(None)
        self._woken = None

    def _probing(self, now: float) -> bool:
        return now >= self._probe_at and (self._sent >= self._probe_after or now >= self._resumed + PROBE_SECONDS[1])

    def _due(self, now: float) -> float:
        if self._phase == "bursts" and len(self._times) >= self._quota:
            # A probe lengthens a burst, when a pause is due anyway.
            if not self._probing(self._times[-1]):
                return max(self._next, self._times[-self._quota] + SECOND)
        return self._next

    def _pause(self, sent_at: float) -> float:
        if self._since_hit <= 0 and self._times:  # still shut
            return min(max(1.0, (sent_at - self._times[-1]) / 3), PROBE_SECONDS[1])
        if self._phase == "even":
            return min(1.0, self._depth / self._held_rate)
        return 1.0

    def _resume(self, hit: float, now: float) -> None:
        """Learn from a rejection, now that those of the calls behind it have come in as well."""
        self._hit, self._resumed = None, now
        if self._since_hit <= 0 and self._phase != "first":
            self._since_hit = 0
            return
        times = list(self._times)
        recent = max(1, len(times) - bisect_left(times, hit - 1))
        alike = abs(recent - self._quota) <= 0.03 * self._quota
        idle = 0.0
        if alike and (self._phase == "bursts" or (self._phase == "second" and self._since_hit <= recent)):
            self._phase, self._rate, self._step = "bursts", recent / BURST_SECONDS, FIRST_STEP
            idle = BURST_SECONDS
        elif self._phase in ("first", "bursts"):
            self._phase, self._rate, self._step = "second", 2.0 * recent, SECOND_STEP
        else:
            self._rate = self._held_rate = self._refill_rate(times, hit)
            self._phase, self._step = "even", PROBE_STEP
            idle = now - hit - self._depth / self._rate
        self._quota, self._last_hit, self._since_hit = recent, hit, 0
        if self._phase == "second":
            self._probe_at, self._probe_after = now, 0
        else:
            self._probe_at = now + min(max(idle / IDLE_SHARE, PROBE_SECONDS[0]), PROBE_SECONDS[1])
            self._probe_after = min((self._rejected + 1) / REJECTED_SHARE, self._sent + 2 / REJECTED_SHARE)

    def _refill_rate(self, times: list[float], hit: float) -> float:
        """The highest rate that the accepted calls prove."""
        # The allowance was empty at both rejections, so all between them was refilled.
        rate = self._since_hit / max(hit - self._last_hit, 0.001)
        split = max(0, len(times) - self._since_hit)
        if self._phase == "second":
            bursts = (split - n - rate * (self._last_hit - times[n]) for n in range(split))
            self._depth = max([1.0, *bursts])
        # So was whatever exceeds one burst, over any time too long for two windows to explain.
        for n in range(split, len(times)):
            calls, seconds = len(times) - n, hit - times[n]
            if seconds >= 1 or (seconds > 0.1 and calls > 4 * self._depth):
                rate = max(rate, (calls - self._depth) / seconds)
        return rate
