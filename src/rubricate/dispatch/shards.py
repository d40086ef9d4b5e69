"""Parts of a run that are asked side by side, and the locks that keep them from asking twice."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rubricate.dispatch.plan import Plan
from rubricate.protocol.definition import digest
from rubricate.store.store import Store
from rubricate.study.provider import Provider

# The first digits of a row's hash are its place in the lock file. Old NFS counts to 2^31.
PLACE_DIGITS = 7


def share(plan: Plan, number: int, count: int) -> range:
    """The units of one of `count` shards, from 1. They hold whole packs."""
    units, size = plan.outline.units, plan.definition.rows_per_request
    packs = -(-units // size)
    start, stop = (min(units, packs * edge // count * size) for edge in (number - 1, number))
    return range(start, stop)


@contextmanager
def turn(
    store: Store, plan: Plan, provider: Provider, when_taken: Callable[[], None]
) -> Iterator[None]:
    """The sole right to ask for the rows of the plan's share, and unless that is a shard, to use
    the provider."""
    name = f"{provider.kind} {plan.definition.identity} {provider.model}"
    if provider.serve:
        # Servers on one machine would fight for its memory. Each cluster job has its own.
        name += os.environ.get("SLURM_JOB_ID", "")
    is_shard = len(plan.share) < plan.outline.units
    with ExitStack() as held:
        if provider.serve or not is_shard or sys.platform == "win32":
            held.enter_context(store.lock(digest(name.encode()), when_taken))
        if plan.share and sys.platform != "win32":
            held.enter_context(_rows_lock(store, plan, is_shard, when_taken))
        yield


@contextmanager
def _rows_lock(
    store: Store, plan: Plan, is_shard: bool, when_taken: Callable[[], None]
) -> Iterator[None]:
    """Lock a stretch of hashes, which holds for any run and any number of shards."""
    import fcntl

    start = length = 0  # The whole file.
    if is_shard:
        start, last = (int(plan.hashes[plan.share[end]][:PLACE_DIGITS], 16) for end in (0, -1))
        length = last - start + 1
    with store.private(f"locks/rows-{plan.outline.fingerprint}").open("ab") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, length, start)
        except (BlockingIOError, PermissionError):
            when_taken()
            fcntl.lockf(file, fcntl.LOCK_EX, length, start)
        yield
