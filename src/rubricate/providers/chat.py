"""Chat Completions, as Ollama, vLLM, llama.cpp and gateways speak it."""

from functools import cached_property
from typing import Any

import msgspec

from rubricate.protocol.request import Request
from rubricate.providers.base import Reply
from rubricate.providers.http_wire import HttpWire, Json
from rubricate.providers.replies import mapping, mappings, openai_usage, parsed, string, text_of
from rubricate.providers.schemas import openai_format


class ChatWire(HttpWire):
    max_batch_requests = 100_000
    max_batch_bytes = 512_000_000
    default_concurrency = 64
    path = "/chat/completions"
    line_format = b'{"custom_id":%b,"method":"POST","url":"/v1/chat/completions","body":%b}'
    conversation_key = b"messages"

    def settings(self, request: Request, split: bool) -> Json:
        settings: Json = {"max_tokens": request.max_output_tokens}
        if request.schema is not None:
            settings["response_format"] = {
                "type": "json_schema",
                "json_schema": openai_format(request.schema),
            }
        return settings

    @cached_property
    def _system(self) -> list[msgspec.Raw]:
        message = {"role": "system", "content": self.definition.system}
        return [msgspec.Raw(msgspec.json.encode(message))] if self.definition.system else []

    def conversation(self, user: str, split: tuple[str, str] | None, file: Json | None) -> Any:
        content = [file, {"type": "text", "text": user}] if file else user
        return [*self._system, {"role": "user", "content": content}]

    def file_part(self, media_type: str, data: str) -> Json:
        url = f"data:{media_type};base64,{data}"
        if media_type == "application/pdf":
            return {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
        return {"type": "image_url", "image_url": {"url": url}}

    def read(self, body: bytes) -> Reply:
        reply = parsed(body)
        choices = mappings(reply.get("choices"))
        choice = choices[0] if choices else {}
        message = mapping(choice.get("message"))
        content = message.get("content")
        text = content if type(content) is str else text_of(mappings(content), "text")
        usage = openai_usage(reply, "prompt_tokens", "completion_tokens")
        names = string(reply.get("model")), string(reply.get("id"))
        reason, refusal = choice.get("finish_reason"), string(message.get("refusal"))
        if refusal or reason == "content_filter":
            return Reply(refusal or text, "refused", usage, *names)
        return Reply(text, "truncated" if reason == "length" else "complete", usage, *names)
