"""What the three HTTP formats share."""

import math
from abc import ABC, abstractmethod
from base64 import b64encode
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

from msgspec.json import encode

from rubricate.protocol.definition import Definition
from rubricate.protocol.request import Attachment, Request
from rubricate.providers.attachments import base64_size, content_of
from rubricate.providers.base import Batches, Caller, Fault, Reply
from rubricate.providers.caching import SharedPrefix
from rubricate.providers.endpoint import Endpoint
from rubricate.study.provider import Provider

Json = dict[str, Any]


class HttpWire(ABC):
    """A body is the settings, which are encoded once, followed by the conversation."""

    max_batch_requests: int
    max_batch_bytes: int
    default_concurrency = 512
    path: str
    """Where live calls go, below the endpoint's address."""
    line_format: bytes
    """A batch line, with places for the id and the body."""
    conversation_key: bytes
    shortest_cached: float = math.inf
    """The fewest tokens that a cache mark has an effect on."""

    def __init__(
        self, definition: Definition, provider: Provider, folder: Path, requests: int
    ) -> None:
        self.definition = definition
        self.provider = provider
        self.folder = folder
        self.prefix = SharedPrefix(definition, requests, self.shortest_cached)
        self._heads: dict[tuple[int, int, bool], tuple[bytes, Json | None]] = {}

    @abstractmethod
    def settings(self, request: Request, split: bool) -> Json:
        """Everything in the body but the model, the options and the conversation."""

    @abstractmethod
    def conversation(self, user: str, split: tuple[str, str] | None, file: Json | None) -> Any:
        """`split` is the user prompt in two parts, if a cache mark belongs between them."""

    @abstractmethod
    def file_part(self, media_type: str, data: str) -> Json: ...

    @abstractmethod
    def read(self, body: bytes) -> Reply: ...

    def endpoint(self) -> Endpoint:
        return Endpoint(self.provider)

    def batches(self) -> Batches:
        raise Fault("setup", f"{self.provider.kind} has no batches. Use execution: sync.")

    def connect(self, offline: bool) -> AbstractAsyncContextManager[Caller]:
        if offline:
            raise Fault("setup", "This needs a connection. Run again without offline=true.")
        from rubricate.providers.live import calling

        concurrency = self.provider.max_concurrency or self.default_concurrency
        return calling(self.endpoint(), self.path, self.body, concurrency)

    def body(self, request: Request) -> bytes:
        file = request.attachment
        return self._body(request, self._part(file) if file else None)

    def line(self, request: Request, custom_id: str) -> bytes:
        return self.line_format % (encode(custom_id), self.body(request))

    def preview(self, request: Request, custom_id: str) -> tuple[bytes, int]:
        file = request.attachment
        if file is None:
            line = self.line(request, custom_id)
            return line, len(line)
        mark = f"sha256:{file.sha256}"
        body = self._body(request, self.file_part(file.media_type, mark))
        line = self.line_format % (encode(custom_id), body)
        return line, len(line) - len(mark) + base64_size(file.size)

    def _part(self, file: Attachment) -> Json:
        return self.file_part(file.media_type, b64encode(content_of(file)).decode())

    def _body(self, request: Request, file: Json | None) -> bytes:
        # A file comes before the text, so the shared prefix then ends with the system prompt.
        split = None if file else self.prefix.split(request.user)
        key = (id(request.schema), request.max_output_tokens, not split)
        known = self._heads.get(key)
        if known is None:
            settings = self.settings(request, bool(split))
            head = encode(
                merged({"model": self.definition.model} | settings, self.definition.options)
            )
            # Holding the schema keeps its id from being used again.
            known = self._heads[key] = (
                b'%b,"%b":' % (head[:-1], self.conversation_key),
                request.schema,
            )
        return b"%b%b}" % (known[0], encode(self.conversation(request.user, split, file)))


def merged(settings: Json, options: Json) -> Json:
    """Options win, and join the objects that both have, but never replace the reply's format."""
    body = settings | options
    for key in settings.keys() & options.keys():
        ours, theirs = settings[key], options[key]
        if isinstance(ours, dict):
            kept = {"format": ours["format"]} if "format" in ours else {}
            body[key] = ours | (theirs if isinstance(theirs, dict) else {}) | kept
    return body
