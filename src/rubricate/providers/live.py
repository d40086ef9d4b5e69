"""Live calls over HTTP."""

import asyncio
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import aiohttp
import certifi
from yarl import URL

from rubricate.protocol.request import Request
from rubricate.providers.base import MAX_REPLY_BYTES, Fault
from rubricate.providers.endpoint import Endpoint
from rubricate.providers.faults import fault_of, outcome

CONNECT_SECONDS = 10
IDLE_SECONDS = 4  # vLLM and llama.cpp close a connection that has been idle for 5
OTHER_FILES = 128


class HttpCaller:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        endpoint: Endpoint,
        path: str,
        encode: Callable[[Request], bytes],
        concurrency: int,
    ) -> None:
        self.concurrency = concurrency
        self._session = session
        self._endpoint = endpoint
        self._url = URL(endpoint.url + path).with_query(endpoint.query)
        self._encode = encode

    async def __call__(self, request: Request) -> bytes:
        if request.attachment:
            data = await asyncio.to_thread(self._encode, request)
        else:
            data = self._encode(request)
        try:
            async with self._session.post(self._url, data=data, allow_redirects=False) as response:
                body = await _bounded(response.content)
        except (aiohttp.ClientError, OSError) as error:
            raise self._failure(error) from None
        result = outcome(response.status, body, response.headers, self._endpoint.redact)
        if isinstance(result, Fault):
            raise result
        return result

    def _failure(self, error: Exception) -> Fault:
        endpoint = self._endpoint
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return fault_of(error.status, b"The proxy refused the connection.", {}, endpoint.redact)
        cause = endpoint.redact(str(error)) or f"it took more than {endpoint.timeout:g} s"
        unreached = f"Cannot reach {endpoint.url}: {cause}"
        if isinstance(error, aiohttp.ClientSSLError | aiohttp.InvalidURL):
            return Fault("setup", unreached)
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return Fault("outage", unreached)
        return Fault("outage", f"No reply from {endpoint.url}: {cause}", may_have_run=True)


@asynccontextmanager
async def calling(
    endpoint: Endpoint, path: str, encode: Callable[[Request], bytes], concurrency: int
) -> AsyncIterator[HttpCaller]:
    secure = endpoint.url.startswith("https")
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, keepalive_timeout=IDLE_SECONDS, ssl=_trusted() if secure else True
        ),
        headers=endpoint.headers | {"Content-Type": "application/json"},
        proxy=endpoint.proxy,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=endpoint.timeout, sock_connect=CONNECT_SECONDS),
    ) as session:
        yield HttpCaller(session, endpoint, path, encode, _room_for(concurrency))


async def _bounded(stream: aiohttp.StreamReader) -> bytes:
    chunks, size = [], 0
    while not stream.at_eof():
        chunks.append(await stream.readany())
        size += len(chunks[-1])
        if size > MAX_REPLY_BYTES:
            message = f"The reply is longer than {MAX_REPLY_BYTES:,} bytes."
            raise Fault("server", message, may_have_run=True)
    return b"".join(chunks)


def _trusted() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # python.org's build for macOS has no roots
    return context


def _room_for(connections: int) -> int:
    """How many of these connections the limit on open files allows, once it has been raised."""
    if sys.platform == "win32":
        return connections
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = connections + OTHER_FILES
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return connections
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        soft = allowed
    return max(1, soft - OTHER_FILES)
