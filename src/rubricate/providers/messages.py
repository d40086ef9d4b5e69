"""Anthropic's Messages."""

from pathlib import Path
from typing import Any, Literal

from rubricate.protocol.definition import Definition
from rubricate.protocol.request import Request
from rubricate.providers.base import Batches, Reply
from rubricate.providers.endpoint import Endpoint
from rubricate.providers.http_wire import HttpWire, Json
from rubricate.providers.replies import mapping, mappings, parsed, string, text_of, usage_of
from rubricate.providers.schemas import anthropic_schema
from rubricate.study.provider import Provider

VERSION = "2026-10-21"
# The current version refuses these options. The one before takes them for the models that do.
SAMPLING_VERSION = "2023-06-01"
SAMPLING = {"temperature", "top_p", "top_k"}
MARK = {"cache_control": {"type": "ephemeral"}}
ENDINGS: dict[str | None, Literal["complete", "truncated", "refused", "too_long"]] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
}


class MessagesWire(HttpWire):
    max_batch_requests = 100_000
    max_batch_bytes = 256_000_000 - len('{"requests":[]}')
    path = "/v1/messages"
    line_format = b'{"custom_id":%b,"params":%b}'
    conversation_key = b"messages"
    shortest_cached = 512

    def __init__(
        self, definition: Definition, provider: Provider, folder: Path, requests: int
    ) -> None:
        super().__init__(definition, provider, folder, requests)
        if definition.reply == "json":
            anthropic_schema(definition.schema)  # so that a bad schema is refused before any call

    def endpoint(self) -> Endpoint:
        endpoint = super().endpoint()
        sampling = SAMPLING & self.definition.options.keys()
        endpoint.headers["anthropic-version"] = SAMPLING_VERSION if sampling else VERSION
        if sampling or endpoint.headers["Authorization"].startswith("Basic"):
            endpoint.headers["X-Api-Key"] = endpoint.key
        return endpoint

    def settings(self, request: Request, split: bool) -> Json:
        settings: Json = {"max_tokens": request.max_output_tokens}
        system = self.definition.system
        if system.strip():
            marked = self.prefix.system_pays and not split
            settings["system"] = [_text(system) | MARK] if marked else system
        if request.schema is not None:
            schema = anthropic_schema(request.schema)
            settings["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return settings

    def conversation(self, user: str, split: tuple[str, str] | None, file: Json | None) -> Any:
        content: Any = user
        if split:
            content = [_text(split[0]) | MARK, _text(split[1])]
        elif file:
            content = [file, _text(user)] if user.strip() else [file]  # blank blocks are refused
        return [{"role": "user", "content": content}]

    def file_part(self, media_type: str, data: str) -> Json:
        kind = "document" if media_type == "application/pdf" else "image"
        return {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}}

    def read(self, body: bytes) -> Reply:
        reply = parsed(body)
        reported = mapping(reply.get("usage"))
        cached = (
            reported.get("cache_read_input_tokens"),
            reported.get("cache_creation_input_tokens"),
        )
        usage = usage_of(reported.get("input_tokens"), reported.get("output_tokens"), None, *cached)
        if usage.input is not None and (extra := usage.cache_read + usage.cache_write):
            # Anthropic leaves cached tokens out of the input count.
            usage = usage_of(usage.input + extra, reported.get("output_tokens"), None, *cached)
        reason = string(reply.get("stop_reason"))
        # What the provider itself calls off the schema must not be parsed as an answer.
        blocks = [] if reason == "schema_enforcement_failed" else mappings(reply.get("content"))
        names = string(reply.get("model")), string(reply.get("id"))
        return Reply(text_of(blocks, "text"), ENDINGS.get(reason, "complete"), usage, *names)

    def batches(self) -> Batches:
        from rubricate.providers.anthropic_batches import AnthropicBatches

        return AnthropicBatches(self.endpoint())


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
