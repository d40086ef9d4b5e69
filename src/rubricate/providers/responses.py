"""OpenAI's Responses."""

import re
from pathlib import Path
from typing import Any

from rubricate.protocol.definition import Definition
from rubricate.protocol.request import Request
from rubricate.providers.base import Batches, Reply
from rubricate.providers.http_wire import HttpWire, Json
from rubricate.providers.replies import mapping, mappings, openai_usage, parsed, string, text_of
from rubricate.providers.schemas import openai_format
from rubricate.study.provider import Provider

MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}


class ResponsesWire(HttpWire):
    max_batch_requests = 50_000
    max_batch_bytes = 200_000_000
    path = "/responses"
    line_format = b'{"custom_id":%b,"method":"POST","url":"/v1/responses","body":%b}'
    conversation_key = b"input"

    def __init__(
        self, definition: Definition, provider: Provider, folder: Path, requests: int
    ) -> None:
        self._explicit = _charges_for_cache_writes(definition.model)
        if self._explicit:
            self.shortest_cached = 1024
        super().__init__(definition, provider, folder, requests)

    def settings(self, request: Request, split: bool) -> Json:
        settings: Json = {"max_output_tokens": request.max_output_tokens, "store": False}
        if self.definition.system and not self.prefix.system_pays:
            settings["instructions"] = self.definition.system
        if self._explicit:
            settings["prompt_cache_options"] = {"mode": "explicit"}  # without a mark, this is off
        if request.schema is not None:
            settings["text"] = {"format": {"type": "json_schema"} | openai_format(request.schema)}
        return settings

    def conversation(self, user: str, split: tuple[str, str] | None, file: Json | None) -> Any:
        if not (split or file or self.prefix.system_pays):
            return user
        content = [_text(split[0]) | MARK, _text(split[1])] if split else [_text(user)]
        message = {"role": "user", "content": [file, *content] if file else content}
        if not self.prefix.system_pays:
            return [message]
        # `instructions` cannot carry a mark; it is short for this message.
        system = _text(self.definition.system) | ({} if split else MARK)
        return [{"role": "developer", "content": [system]}, message]

    def file_part(self, media_type: str, data: str) -> Json:
        url = f"data:{media_type};base64,{data}"
        if media_type == "application/pdf":
            return {"type": "input_file", "filename": "document.pdf", "file_data": url}
        return {"type": "input_image", "image_url": url, "detail": "high"}

    def read(self, body: bytes) -> Reply:
        reply = parsed(body)
        parts = [
            part
            for item in mappings(reply.get("output"))
            if item.get("type") == "message" and item.get("phase") != "commentary"
            for part in mappings(item.get("content"))
        ]
        text = text_of(parts, "output_text")
        usage = openai_usage(reply, "input_tokens", "output_tokens")
        names = string(reply.get("model")), string(reply.get("id"))
        refusals = [
            string(part.get("refusal")) or "" for part in parts if part.get("type") == "refusal"
        ]
        if refusals or mapping(reply.get("incomplete_details")).get("reason") == "content_filter":
            return Reply("".join(refusals) or text, "refused", usage, *names)
        return Reply(
            text, "truncated" if reply.get("status") == "incomplete" else "complete", usage, *names
        )

    def batches(self) -> Batches:
        from rubricate.providers.openai_batches import OpenAIBatches

        return OpenAIBatches(self.endpoint())


def _text(text: str) -> Json:
    return {"type": "input_text", "text": text}


def _charges_for_cache_writes(model: str) -> bool:
    """True from GPT-5.6 on. Older models cache for free, and refuse the cache settings."""
    version = re.search(r"gpt-(\d)(?:\.(\d+))?(?!\d)", model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)
