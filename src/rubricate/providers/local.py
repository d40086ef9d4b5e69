"""The `local` provider: each row gets the category whose text is nearest to it in meaning."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.json import encode

from rubricate.protocol.definition import Definition
from rubricate.protocol.request import Request
from rubricate.providers.base import Caller
from rubricate.providers.in_process import InProcessWire
from rubricate.study.provider import Provider

if TYPE_CHECKING:
    from rubricate.providers.embedding import Embedder

MOST_THREADS = 8


class LocalWire(InProcessWire):
    def __init__(
        self, definition: Definition, provider: Provider, folder: Path, requests: int
    ) -> None:
        self._definition = definition
        self._folder = folder
        self._concurrency = provider.max_concurrency or min(2 * (os.cpu_count() or 1), MOST_THREADS)

    @asynccontextmanager
    async def connect(self, offline: bool) -> AsyncIterator[Caller]:
        from rubricate.providers.embedding import Embedder

        embedder = Embedder(self._definition.model, self._folder, offline)
        yield _Nearest(embedder, self._definition, self._concurrency)


class _Nearest:
    def __init__(self, embedder: "Embedder", definition: Definition, concurrency: int) -> None:
        self.concurrency = concurrency
        self._embedder = embedder
        self._model = f"{Path(definition.model).name}@sha256:{embedder.sha256}"
        self._categories = {
            variable: {label: embedder.embed(text)[0] for label, text in texts.items()}
            for variable, texts in definition.categories.items()
        }

    async def __call__(self, request: Request) -> bytes:
        return await asyncio.to_thread(self._answer, request)

    def _answer(self, request: Request) -> bytes:
        (record,) = request.records
        cells = [cell for name, cell in record.items() if name != "record_id" and cell is not None]
        row, tokens = self._embedder.embed("\n".join(map(str, cells)))
        labels = {
            variable: max(vectors, key=lambda label: float(vectors[label] @ row))
            for variable, vectors in self._categories.items()
        }
        text = next(iter(labels.values())) if request.schema is None else encode(labels).decode()
        return encode(
            {"response_text": text, "sent_tokens": tokens, "rec_tokens": 0, "model": self._model}
        )
