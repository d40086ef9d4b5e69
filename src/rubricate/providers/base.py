"""What every provider offers, in terms that none of them owns."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Literal, Protocol

import msgspec

from rubricate.protocol.request import Request

MAX_REPLY_BYTES = 16_000_000


class Usage(msgspec.Struct, frozen=True, gc=False):
    """Token counts; None where none was reported, or one that is not a whole number from 0."""

    input: int | None = None
    """All input tokens, cached ones included."""
    output: int | None = None
    """All output tokens, reasoning included."""
    total: int | None = None
    """The reported total, or else input plus output if both are known."""
    cache_read: int = 0
    cache_write: int = 0
    malformed: bool = False


class Reply(msgspec.Struct, frozen=True, gc=False):
    text: str
    ending: Literal["complete", "truncated", "refused", "too_long"]
    usage: Usage
    model: str | None = None
    id: str | None = None


FaultKind = Literal[
    "setup",  # a bad key, model, address or option: stop
    "billing",  # no credit, or a spending limit: stop
    "rate_limit",  # slow down
    "outage",  # no connection, a timeout, 408, 409, 502 to 504, 529
    "server",  # another 5xx, which one row may cause
    "doubtful",  # a bare 4xx, or a function that raised: the row or the setup
    "too_long",  # the provider says that this request is too long
    "rejected",  # the provider says that it will not take this content
    "unsent",  # a line of a batch that expired or was cancelled first
    "queue_full",  # a batch refused because too much is queued
]


class Fault(Exception):
    """A call that brought no reply. The message is the provider's own, without any secret."""

    def __init__(
        self,
        kind: FaultKind,
        message: str,
        retry_after: float | None = None,
        may_have_run: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.retry_after = retry_after
        self.may_have_run = may_have_run
        """The request may have been carried out, and billed, although no reply arrived."""


class Overdue(Fault):
    """No reply came in time, though the provider is likely to finish it and to bill for it."""

    def __init__(self, sender: str, seconds: float) -> None:
        message = f"No reply from {sender} within {seconds:g} s. Raise timeout_seconds."
        super().__init__("outage", message, may_have_run=True)


class ServerLost(Fault):
    """Our own server was killed, or had worked before it ended, so a new one may get further."""


class Caller(Protocol):
    concurrency: int

    async def __call__(self, request: Request) -> bytes:
        """Make one call, with no retry. Return the reply as JSON on one line, or raise `Fault`."""


class Batch(msgspec.Struct, frozen=True):
    id: str
    state: str
    """In the provider's own word."""
    ended: bool
    counts: dict[str, int]
    """Requests by outcome, in the provider's own words."""
    kept_until: float
    """When the provider may delete the results, in seconds since 1970."""
    failure: Fault | None = None
    """Why the batch failed as a whole."""
    files: tuple[str, ...] = ()


class Undecided(Exception):
    """A batch that may be ours is still running, and cannot be told from others until it ends."""


class Batches(Protocol):
    """A batch API. No method retries a call that costs money; each raises `Fault`."""

    def upload(self, lines: Path, token: str) -> str | None:
        """Put the lines where `create` will find them, if that is a step of its own. Free."""

    def create(self, lines: Path, upload: str | None, token: str) -> Batch:
        """Start a batch. This costs money. Every `custom_id` starts with `token`."""

    def find(self, token: str, since: float, size: int, known: set[str]) -> Batch | None:
        """The batch of a `create` whose reply was lost. `known` ids are other batches of ours."""

    def look(self, batch_id: str) -> Batch: ...

    def results(self, batch: Batch) -> Iterator[tuple[str, bytes | Fault]]:
        """Stream each `custom_id` with its reply, in any order. A cut download raises."""

    def cancel(self, batch_id: str) -> Batch: ...

    def delete(self, batch: Batch | None, token: str) -> None:
        """Remove what the provider holds for this token: uploads and results. Safe to repeat."""


class Wire(Protocol):
    """One protocol's requests and replies in one provider's format. Making it opens nothing."""

    max_batch_requests: int
    max_batch_bytes: int

    def line(self, request: Request, custom_id: str) -> bytes:
        """The request as one line of a batch file, without the line break."""

    def preview(self, request: Request, custom_id: str) -> tuple[bytes, int]:
        """`line` with a file's hash in place of its content, and the length of the real line."""

    def read(self, body: bytes) -> Reply:
        """Never raises: a body that makes no sense is a complete reply without text."""

    def connect(self, offline: bool) -> AbstractAsyncContextManager[Caller]:
        """Get ready for live calls. A missing key or model raises `Fault`."""

    def batches(self) -> Batches: ...
