"""Rate limits. `refuses(now)` counts a call and returns 0, or the seconds to wait."""

from collections import deque


class TokenBucket:
    def __init__(self, rate, burst=None):
        self.rate = rate
        self.burst = self.level = burst or rate
        self.last = None

    def refuses(self, now):
        if self.last is not None:
            self.level = min(self.burst, self.level + (now - self.last) * self.rate)
        self.last = now
        if self.level < 1:
            return (1 - self.level) / self.rate
        self.level -= 1
        return 0


class FixedWindow:
    def __init__(self, calls, seconds=1):
        self.calls, self.seconds = calls, seconds
        self.window, self.used = None, 0

    def refuses(self, now):
        window = now // self.seconds
        if window != self.window:
            self.window, self.used = window, 0
        if self.used >= self.calls:
            return (window + 1) * self.seconds - now
        self.used += 1
        return 0


class SlidingWindow:
    def __init__(self, calls, seconds=1):
        self.calls, self.seconds = calls, seconds
        self.ends = deque()

    def refuses(self, now):
        while self.ends and self.ends[0] <= now:
            self.ends.popleft()
        if len(self.ends) >= self.calls:
            return self.ends[0] - now
        self.ends.append(now + self.seconds)
        return 0
