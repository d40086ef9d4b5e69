"""Anthropic's Message Batches."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import anthropic
import httpx2
import msgspec
from anthropic.types.messages import MessageBatch

from rubricate.providers.base import Batch, Fault, Undecided
from rubricate.providers.endpoint import Endpoint
from rubricate.providers.faults import fault_of, outcome
from rubricate.providers.sdk import CLOCK_SKEW, DAY, Gone, Sdk, lines_of

PATH = "/v1/messages/batches"
OUTCOMES = ("processing", "succeeded", "errored", "canceled", "expired")
KEPT = 29 * DAY
BLOCK = 1 << 20
OPENING, CLOSING = b'{"requests":[', b"]}"


class _Result(msgspec.Struct):
    type: str
    message: msgspec.Raw = msgspec.Raw()
    error: msgspec.Raw = msgspec.Raw()


class _Line(msgspec.Struct):
    custom_id: str
    result: _Result


class AnthropicBatches:
    def __init__(self, endpoint: Endpoint) -> None:
        self._sdk = Sdk(anthropic, endpoint)
        self._client = anthropic.Anthropic(**self._sdk.arguments())
        self._batches = self._client.messages.batches
        self._redact = endpoint.redact

    def upload(self, lines: Path, token: str) -> None:
        return None

    def create(self, lines: Path, upload: str | None, token: str) -> Batch:
        # `batches.create` would hold every request in memory, several times over.
        headers = {
            "Content-Type": "application/json",
            "Content-Length": str(sum(map(len, _body(lines)))),
        }
        with self._sdk.faults(creating=True):
            return _batch(
                self._client.post(
                    PATH, cast_to=MessageBatch, content=_body(lines), options={"headers": headers}
                )
            )

    def find(self, token: str, since: float, size: int, known: set[str]) -> Batch | None:
        """A batch has no name, and its ids cannot be read until it ends."""
        alike = []
        with self._sdk.faults():
            for listed in self._batches.list(limit=1000):  # newest first, page after page
                if listed.created_at.timestamp() < since - CLOCK_SKEW:
                    break
                batch = _batch(listed)
                if batch.id not in known and sum(batch.counts.values()) == size:
                    alike.append(batch)
        for batch in alike:
            if batch.ended and self._holds(batch, token):
                return batch
        if running := [batch.id for batch in alike if not batch.ended]:
            raise Undecided(", ".join(running))
        return None

    def look(self, batch_id: str) -> Batch:
        with self._sdk.faults():
            return _batch(self._batches.retrieve(batch_id))

    def results(self, batch: Batch) -> Iterator[tuple[str, bytes | Fault]]:
        # `batches.results` would take the key to `results_url`, whatever `base_url` says.
        with self._sdk.faults():
            path = f"{PATH}/{quote(batch.id, safe='')}/results"
            response = self._client.get(path, cast_to=httpx2.Response, stream=True)
            try:
                for text in lines_of(response.iter_bytes()):
                    line = msgspec.json.decode(text, type=_Line)
                    yield line.custom_id, self._outcome(line.result)
            finally:
                response.close()

    def cancel(self, batch_id: str) -> Batch:
        try:
            with self._sdk.faults():
                return _batch(self._batches.cancel(batch_id))
        except Fault:
            batch = self.look(batch_id)
            if batch.state != "in_progress":
                return batch
            raise

    def delete(self, batch: Batch | None, token: str) -> None:
        if batch is not None:
            with suppress(Gone), self._sdk.faults():
                self._batches.delete(batch.id)

    def _holds(self, batch: Batch, token: str) -> bool:
        with suppress(Gone):
            for custom_id, _ in self.results(batch):
                return custom_id.startswith(token)
        return False

    def _outcome(self, result: _Result) -> bytes | Fault:
        if result.type == "succeeded":
            return outcome(200, bytes(result.message), {}, self._redact)
        if result.type in ("canceled", "expired"):
            return Fault("unsent", f"The request was not run: {result.type}.")
        return fault_of(0, bytes(result.error), {}, self._redact)


def _body(lines: Path) -> Iterator[bytes]:
    """The file's lines as a JSON array."""
    yield OPENING
    with lines.open("rb") as file:
        block = b""
        for following in iter(partial(file.read, BLOCK), b""):
            yield block.replace(b"\n", b",")
            block = following
        yield block.rstrip().replace(b"\n", b",")
    yield CLOSING


def _batch(batch: MessageBatch) -> Batch:
    return Batch(
        id=batch.id,
        state=batch.processing_status,
        ended=batch.processing_status == "ended",
        counts={name: getattr(batch.request_counts, name) for name in OUTCOMES},
        kept_until=batch.created_at.timestamp() + KEPT,
    )
