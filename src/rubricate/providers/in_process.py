"""What the providers that run in our own process share."""

from typing import Any

from msgspec.json import encode

from rubricate.protocol.request import Request
from rubricate.providers.base import Batches, Fault, Reply
from rubricate.providers.replies import parsed, string, usage_of

COUNTS = ("sent_tokens", "rec_tokens", "total_tokens")


class InProcessWire:
    """A reply is an object with `response_text`, and perhaps `model` and the token counts."""

    max_batch_requests = 100_000
    max_batch_bytes = 512_000_000

    def shown(self, request: Request) -> dict[str, Any]:
        """What the provider reads of a request."""
        return {"records": request.records}

    def line(self, request: Request, custom_id: str) -> bytes:
        return encode({"custom_id": custom_id, "body": self.shown(request)})

    def preview(self, request: Request, custom_id: str) -> tuple[bytes, int]:
        line = self.line(request, custom_id)
        return line, len(line)

    def read(self, body: bytes) -> Reply:
        reply = parsed(body)
        usage = usage_of(*map(reply.get, COUNTS), None, None)
        text = string(reply.get("response_text")) or ""
        return Reply(text, "complete", usage, string(reply.get("model")))

    def batches(self) -> Batches:
        raise Fault("setup", "This provider has no batches. Use execution: sync.")
