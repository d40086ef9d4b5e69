"""A second process, where planning a large run does not hold up the coders."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from rubricate.errors import StudyError
from rubricate.signals import endings

Value = TypeVar("Value")


class Worker:
    def __init__(self) -> None:
        self._in_turn = threading.Lock()
        self._line: Connection | None = None

    def call(self, function: Callable[..., Value], *arguments: Any) -> Value:
        with self._in_turn:
            if self._line is None:
                context = multiprocessing.get_context("spawn")
                self._line, far_end = context.Pipe()
                with far_end:
                    context.Process(target=_serve, args=[far_end], daemon=True).start()
            try:
                self._line.send((function, arguments))
                answer = self._line.recv()
            except (EOFError, OSError):
                self._line = None
                raise StudyError(
                    "Counting was cut short. The app's terminal may say why."
                ) from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve(line: Connection) -> None:
    for ending in endings():
        signal.signal(ending, signal.SIG_IGN)  # The app's own end is awaited.
    # An orderly exit removes the drafts of plans, which can be large.
    signal.signal(signal.SIGTERM, _leave)
    threading.Thread(target=_end_with_app, daemon=True).start()
    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        while True:
            function, arguments = line.recv()
            try:
                answer = function(*arguments)
            except (StudyError, OSError) as error:
                answer = error
            line.send(answer)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _leave(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Another would cut the removal short.
    sys.exit()


def _end_with_app() -> None:
    app = multiprocessing.parent_process()
    assert app
    app.join()
    os.kill(os.getpid(), signal.SIGTERM)
