"""A step that asks must not go on spending once its `snakemake` has been told to end, or killed.

The command holds a lock, which it drops on SIGTERM and loses when it dies.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rubricate.store.store import Store

LOCK, IS_HELD = "leash", "RUBRICATE_LEASH"


@contextmanager
def hold(store: Store) -> Iterator[None]:
    with ExitStack() as held:
        held.enter_context(store.lock(LOCK))
        os.environ[IS_HELD] = "yes"
        snakemakes_own = signal.getsignal(signal.SIGTERM)

        def end(number: int, frame: Any) -> None:
            held.close()
            snakemakes_own(number, frame)  # type: ignore[misc, operator]

        # Its own handler starts no further job, but waits for those that run.
        if callable(snakemakes_own):
            signal.signal(signal.SIGTERM, end)
        yield


def cut() -> None:
    """For a cluster's job, which has the command's environment and outlives it."""
    os.environ.pop(IS_HELD, None)


def follow(store: Store) -> None:
    def wait() -> None:
        with store.lock(LOCK):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    if IS_HELD in os.environ:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        threading.Thread(target=wait, daemon=True).start()
