"""The `python` provider: the user's own function answers each request."""

import asyncio
import inspect
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec.json import decode, encode
from msgspec.structs import replace

from rubricate.protocol.definition import Definition, digest
from rubricate.protocol.request import Request
from rubricate.providers.attachments import content_of
from rubricate.providers.base import MAX_REPLY_BYTES, Caller, Fault
from rubricate.providers.in_process import COUNTS, InProcessWire
from rubricate.providers.threads import Threads
from rubricate.study.provider import Provider, without_secrets

ASYNC_CONCURRENCY = 16


class FunctionWire(InProcessWire):
    def __init__(
        self, definition: Definition, provider: Provider, folder: Path, requests: int
    ) -> None:
        self._provider = provider
        file, _, self._name = (provider.function or "").rpartition(":")
        self._path = (folder / file).resolve()

    def shown(self, request: Request) -> dict[str, Any]:
        shown = {
            name: getattr(request, name)
            for name in ("system", "user", "schema", "records", "replicate", "options")
        }
        if request.attachment:
            shown["attachment"] = f"sha256:{request.attachment.sha256}"
        return shown

    @asynccontextmanager
    async def connect(self, offline: bool) -> AsyncIterator[Caller]:
        with closing(Threads()) as threads:
            # In the thread that will call it, for the sake of objects that are bound to one.
            module, error = await threads.run(partial(_load, self._path))
            if error:
                raise Fault(
                    "setup", f"{self._path.name} cannot be loaded: {_described(error, self._path)}"
                )
            function = getattr(module, self._name, None)
            if not callable(function):
                raise Fault("setup", f"{self._path.name} has no function named {self._name}.")
            yield _FunctionCaller(function, self._path, self._provider, threads)


class _FunctionCaller:
    def __init__(
        self, function: Callable[[Request], Any], path: Path, provider: Provider, threads: Threads
    ) -> None:
        self._function = function
        self._path = path
        self._provider = provider
        self._threads = threads
        self._is_async = inspect.iscoroutinefunction(function)
        self.concurrency = provider.max_concurrency or (ASYNC_CONCURRENCY if self._is_async else 1)

    async def __call__(self, request: Request) -> bytes:
        if request.attachment:
            content_of(request.attachment)
        name, seconds = self._provider.function, self._provider.timeout_seconds
        limit = asyncio.timeout(seconds)
        try:
            async with limit:
                value = await self._call(_private(request))
        except (Exception, SystemExit) as error:
            if limit.expired():
                raise Fault("outage", f"{name} took more than {seconds:g} s.") from None
            raise Fault("doubtful", f"{name} raised {_described(error, self._path)}") from None
        given = value if isinstance(value, Mapping) else {"response_text": value}
        text = given.get("response_text")
        if not isinstance(text, str):
            raise Fault(
                "doubtful",
                f"{name} returned {type(value).__name__} with no text. Return the reply's text, "
                'or a dict that has it under "response_text".',
            )
        facts = {key: given[key] for key in (*COUNTS, "model") if key in given}
        body = encode(
            {"response_text": text.encode(errors="replace").decode()} | facts, enc_hook=_plain
        )
        if len(body) > MAX_REPLY_BYTES:
            raise Fault("doubtful", f"{name} returned more than {MAX_REPLY_BYTES:,} bytes.")
        return body

    async def _call(self, request: Request) -> Any:
        if self._is_async:
            return await self._function(request)
        value, error = await self._threads.run(partial(self._function, request))
        if error:
            raise error
        return await value if inspect.isawaitable(value) else value


def _load(path: Path) -> ModuleType:
    # From the source, which the fingerprint covers, and never from stale bytecode.
    code = compile(path.read_bytes(), path, "exec")
    module = ModuleType(f"{path.stem}_{digest(bytes(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    exec(code, module.__dict__)
    return module


def _private(request: Request) -> Request:
    """A copy that the function may change."""
    schema, options = decode(encode((request.schema, request.options)))
    return replace(request, schema=schema, options=options, records=[*map(dict, request.records)])


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _described(error: BaseException, path: Path) -> str:
    """The exception and the user's last line before it, without this machine's folders."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent == path.parent]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    text = without_secrets(str(error)).replace(str(path.parent), ".")[:1000]
    return f"{type(error).__name__}: {text}{place}".encode(errors="replace").decode()
