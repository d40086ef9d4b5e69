"""OpenAI's Files and Batches."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import openai

from rubricate.providers.base import Batch, Fault
from rubricate.providers.endpoint import Endpoint
from rubricate.providers.faults import fault_of, outcome
from rubricate.providers.sdk import CLOCK_SKEW, DAY, Gone, Sdk, lines_of

ENDED = {"completed", "failed", "expired", "cancelled"}
KEPT = 30 * DAY
TOKEN_KEY = "rubricate"


class _Response(msgspec.Struct):
    status_code: int | None = None
    body: msgspec.Raw = msgspec.Raw(b"null")


class _Line(msgspec.Struct):
    custom_id: str | None = None
    response: _Response | None = None
    error: Any = None


class OpenAIBatches:
    def __init__(self, endpoint: Endpoint) -> None:
        self._sdk = Sdk(openai, endpoint)
        self._client = openai.OpenAI(**self._sdk.arguments())
        self._redact = endpoint.redact

    def upload(self, lines: Path, token: str) -> str:
        # Given a path, the SDK would read the whole file into memory.
        with lines.open("rb") as file, self._sdk.faults():
            return self._client.files.create(file=(_filename(token), file), purpose="batch").id

    def create(self, lines: Path, upload: str | None, token: str) -> Batch:
        assert upload is not None
        with self._sdk.faults(creating=True):
            created = self._client.batches.create(
                input_file_id=upload,
                endpoint="/v1/responses",
                completion_window="24h",
                metadata={TOKEN_KEY: token},
            )
            return self._batch(created)

    def find(self, token: str, since: float, size: int, known: set[str]) -> Batch | None:
        with self._sdk.faults():
            for batch in self._client.batches.list(limit=100):  # newest first, page after page
                if (batch.metadata or {}).get(TOKEN_KEY) == token and batch.id not in known:
                    return self._batch(batch)
                if batch.created_at < since - CLOCK_SKEW:
                    break
        return None

    def look(self, batch_id: str) -> Batch:
        with self._sdk.faults():
            return self._batch(self._client.batches.retrieve(batch_id))

    def results(self, batch: Batch) -> Iterator[tuple[str, bytes | Fault]]:
        content = self._client.files.with_streaming_response.content
        for file in batch.files:
            with self._sdk.faults(), content(file) as response:
                for text in lines_of(response.iter_bytes()):
                    line = msgspec.json.decode(text, type=_Line)
                    if line.custom_id is not None:
                        yield line.custom_id, self._outcome(line)

    def cancel(self, batch_id: str) -> Batch:
        try:
            with self._sdk.faults():
                return self._batch(self._client.batches.cancel(batch_id))
        except Fault:
            batch = self.look(batch_id)
            if batch.ended or batch.state in ("cancelling", "finalizing"):
                return batch
            raise

    def delete(self, batch: Batch | None, token: str) -> None:
        # By name, since an upload whose reply was lost belongs to no batch.
        with self._sdk.faults():
            stored = self._client.files.list(purpose="batch")
            uploads = [file.id for file in stored if file.filename == _filename(token)]
        for file in [*uploads, *(batch.files if batch else ())]:
            with suppress(Gone), self._sdk.faults():
                self._client.files.delete(file)

    def _outcome(self, line: _Line) -> bytes | Fault:
        response = line.response or _Response()
        status = response.status_code or 0
        if line.error or response.body == msgspec.Raw(b"null"):
            error = msgspec.json.encode({"error": line.error}) if line.error else b""
            return fault_of(0 if status == 200 else status, error, {}, self._redact)
        return outcome(status, bytes(response.body), {}, self._redact)

    def _batch(self, batch: openai.types.Batch) -> Batch:
        failure = None
        if batch.status == "failed":
            errors = (batch.errors and batch.errors.data) or []
            reason = msgspec.json.encode({"error": errors[0].to_dict()}) if errors else b""
            failure = fault_of(0, reason, {}, self._redact)
            if errors and failure.kind == "server" and errors[0].code != "server_error":
                failure.kind = "setup"  # the file failed validation, and would again
        counts = batch.request_counts
        return Batch(
            id=batch.id,
            state=batch.status,
            ended=batch.status in ENDED,
            counts={k: getattr(counts, k) for k in ("total", "completed", "failed")}
            if counts
            else {},
            kept_until=batch.created_at + KEPT,
            failure=failure,
            files=tuple(filter(None, (batch.output_file_id, batch.error_file_id))),
        )


def _filename(token: str) -> str:
    return f"rubricate-{token}.jsonl"
