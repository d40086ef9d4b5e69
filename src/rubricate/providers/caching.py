"""Which start of a prompt is worth caching."""

from string import Template

from rubricate.protocol.definition import Definition

# A write costs 1.25 times the price of input and a read 0.1, so caching pays from 22% hits. A few
# requests that start together may all miss.
FEWEST_REQUESTS = 10
# Errs towards marking: a mark on a prefix that is too short is ignored, and costs nothing.
CHARACTERS_PER_TOKEN = 3.5


class SharedPrefix:
    """The system prompt, and the user prompt up to its first placeholder."""

    def __init__(self, definition: Definition, requests: int, shortest_tokens: float) -> None:
        self._start = _before_placeholder(definition.user)
        shortest = (
            shortest_tokens * CHARACTERS_PER_TOKEN if requests >= FEWEST_REQUESTS else float("inf")
        )
        self._whole = len((definition.system + self._start).encode()) >= shortest
        self.system_pays = len(definition.system.encode()) >= shortest
        """Whether to mark the system prompt of a request whose user prompt is not split."""

    def split(self, user: str) -> tuple[str, str] | None:
        """The shared and the own part of a user prompt, if a mark belongs between them."""
        if not self._whole or not user.startswith(self._start):
            return None
        own = user[len(self._start) :]
        return (self._start, own) if self._start.strip() and own.strip() else None


def _before_placeholder(template: str) -> str:
    starts = (m.start() for m in Template.pattern.finditer(template) if m["escaped"] is None)
    return Template(template[: next(starts, None)]).substitute()
