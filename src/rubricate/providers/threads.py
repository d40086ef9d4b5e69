"""Blocking calls, made in threads that cannot keep the process alive as an executor's can."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any

Outcome = tuple[Any, BaseException | None]
Inbox = SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Outcome]] | None]


class Threads:
    """Starts a thread whenever none is idle. Calls made one after another share one thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._all: list[Inbox] = []
        self._idle: list[Inbox] = []

    def run(self, call: Callable[[], Any]) -> asyncio.Future[Outcome]:
        """The call's value, or what it raised."""
        if not self._idle:
            self._all.append(SimpleQueue())
            self._idle.append(self._all[-1])
            Thread(target=self._work, args=self._all[-1:], daemon=True).start()
        future = self._loop.create_future()
        self._idle.pop().put((call, future))
        return future

    def close(self) -> None:
        for inbox in self._all:
            inbox.put(None)

    def _work(self, inbox: Inbox) -> None:
        while job := inbox.get():
            call, future = job
            try:
                outcome: Outcome = call(), None
            except BaseException as error:
                outcome = None, error
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._finish, inbox, future, outcome)

    def _finish(self, inbox: Inbox, future: asyncio.Future[Outcome], outcome: Outcome) -> None:
        self._idle.append(inbox)
        if not future.done():
            future.set_result(outcome)
