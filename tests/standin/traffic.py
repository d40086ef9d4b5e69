"""Runs of calls through a limiter, on a virtual clock."""

import asyncio
import math
import random
import selectors

from rubricate.dispatch.limiter import Limiter
from rubricate.providers.base import Fault


async def drive(call, count, concurrency=1024, remote=False):
    """Get `count` calls through, the first one alone. Returns the seconds and the rejections."""
    loop, limiter = asyncio.get_running_loop(), Limiter(remote)
    start, rejected, waiting = loop.time(), 0, count
    flying, changed = set(), asyncio.Event()

    async def send(sent_at):
        nonlocal rejected, waiting
        try:
            await call()
            limiter.passed(sent_at)
        except Fault as fault:
            limiter.limited(sent_at, fault.retry_after)
            rejected += 1
            waiting += 1
        flying.remove(asyncio.current_task())
        changed.set()

    room = 1
    while waiting or flying:
        if waiting and len(flying) < room:
            waiting -= 1
            flying.add(loop.create_task(send(await limiter.wait())))
        else:
            changed.clear()
            await changed.wait()
            room = concurrency
    return loop.time() - start, rejected


class VirtualLoop(asyncio.SelectorEventLoop):
    """Moves its clock on instead of sleeping."""

    def __init__(self, now):
        self.now = now
        loop = self

        class Selector(selectors.SelectSelector):
            def select(self, timeout):
                loop.now += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


def simulate(limit, count, latency=0.0, retry_after=True, concurrency=1024, trip=0.002, seed=0):
    """`drive` against a limit that lies a round trip of about `trip` seconds away."""
    rng = random.Random(seed)
    loop = VirtualLoop(100 + rng.random())

    async def call():
        await asyncio.sleep(trip * rng.uniform(0.5, 1.5))
        if limit and (wait := limit.refuses(loop.time())):
            raise Fault("rate_limit", "", math.ceil(wait) if retry_after else None)
        await asyncio.sleep(latency)

    try:
        return loop.run_until_complete(drive(call, count, concurrency, remote=trip > 0.01))
    finally:
        loop.close()
