"""Measure how near live calls come to a rate limit that they were not told, over real HTTP.

    python scripts/rate_limit.py [--seconds 20] [--rates 5 50 500] [--latencies 0 2]

The share is the time that the calls take at the limit, over the time that they took without the
latency of the first call, which goes alone, and of the last.
"""

import argparse
import asyncio
import sys
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from standin import FixedWindow, SlidingWindow, StandIn, TokenBucket
from standin.traffic import drive
from standin.wires import make_request, make_wire


async def measure(kind: type, retry_after: bool, rate: int, latency: float, seconds: int) -> None:
    with StandIn(limit=kind(rate), retry_after=retry_after, latency=latency) as server:
        wire, request = (
            make_wire("openai_compatible", server.url, max_concurrency=2048),
            make_request(),
        )
        async with wire.connect(offline=False) as call:
            took, rejected = await drive(lambda: call(request), rate * seconds, call.concurrency)
    share, refused = seconds / (took - 2 * latency), rejected / (rate * seconds + rejected)
    print(
        f"| {kind.__name__} | {retry_after} | {rate} | {latency:g} | {share:.0%} | {refused:.1%} |"
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--rates", type=int, nargs="+", default=[5, 50, 500])
    parser.add_argument("--latencies", type=float, nargs="+", default=[0, 2])
    given = parser.parse_args()
    print("| Limit | Retry-After | Calls/s | Latency | Share of the limit | Rejected |")
    print("|---|---|---|---|---|---|")
    for rate, latency in product(given.rates, given.latencies):
        cases = product((TokenBucket, FixedWindow, SlidingWindow), (True, False))
        runs = [measure(kind, told, rate, latency, given.seconds) for kind, told in cases]
        if rate <= 50:  # these leave the processor idle
            await asyncio.gather(*runs)
        else:
            for run in runs:
                await run


if __name__ == "__main__":
    asyncio.run(main())
