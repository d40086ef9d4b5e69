"""How far a run has come: a bar on a terminal, and a line now and then elsewhere."""

import shutil
import sys
import time
from datetime import timedelta

from rubricate.dispatch.tally import Tally

BAR_WIDTH = 20
SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._on_terminal = sys.stderr.isatty()
        self._started = self._shown = time.monotonic()
        self._answered_before, self._tokens_before = self._standing()

    def _standing(self) -> tuple[int, int]:
        measured = self._tally.measured
        return self._tally.answered.count(True), measured.input + measured.output

    def tick(self) -> None:
        if self._on_terminal:
            self._show("\r", "\033[K")
        elif time.monotonic() - self._shown >= SECONDS_BETWEEN_LINES:
            self._show("", "\n")

    def close(self) -> None:
        self._show(*(("\r", "\033[K\n") if self._on_terminal else ("", "\n")))

    def _show(self, before: str, after: str) -> None:
        self._shown = time.monotonic()
        title, keys = self._tally.plan.title, self._tally.plan.share_keys
        answered, tokens = self._standing()
        rate = (answered - self._answered_before) / max(self._shown - self._started, 1e-3)
        left = timedelta(seconds=round((keys - answered) / rate)) if rate else "?"
        filled = BAR_WIDTH * answered // keys
        bar = f"{'━' * filled}{'┄' * (BAR_WIDTH - filled)} " if self._on_terminal else ""
        line = (
            f"{title}: {bar}{answered:,}/{keys:,} answers, {rate:,.1f}/s, "
            f"{left} left, {tokens - self._tokens_before:,} tokens"
        )
        if self._on_terminal:
            line = line[: shutil.get_terminal_size().columns - 1]
        print(before + line, end=after, file=sys.stderr, flush=True)
