"""Live calls over HTTP. The client works in a thread of its own, outside Python."""

import asyncio
import re
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from urllib.parse import urlencode

import certifi
import wreq
from wreq import exceptions as errors

from rubricate.protocol.request import Request
from rubricate.providers.base import MAX_REPLY_BYTES, Fault, Overdue
from rubricate.providers.endpoint import Endpoint
from rubricate.providers.faults import outcome

CONNECT_SECONDS = 10
IDLE_SECONDS = 4  # vLLM and llama.cpp close a connection that has been idle for 5
# A call that opens a connection takes another if that comes free first, and the new one stays.
FILES_PER_CALL, OTHER_FILES = 2, 128
UNSENT = (errors.ConnectionError, errors.ProxyConnectionError, errors.TlsError, errors.BuilderError)
FAILURES = tuple(getattr(errors, name) for name in errors.__all__)
# The client's errors are dumps of nested causes. Each table is searched in its order.
HOPELESS = {
    "CERTIFICATE_VERIFY_FAILED": "its certificate is out of date, for another name, or from an "
    "unknown issuer. If you trust the issuer, set SSL_CERT_FILE to a PEM file of its certificate",
    "WRONG_VERSION_NUMBER": "it does not speak HTTPS. Start the address with http://",
    "SSL routines": "it agrees on no way to encrypt the connection",
    "ProxyAuthRequired": "the proxy wants a user and a password. Put them in HTTPS_PROXY",
    "kind: Builder": "the address is not valid",
}
PASSING = {
    "TunnelUnsuccessful": "the proxy refuses to connect there",
    "TimedOut": "the connection timed out",
    "Incomplete|Eof": "the connection was closed too early",
    "Parse": "what came back is not HTTP",
}
SYSTEMS_WORDS = re.compile(r'(?:message|error): "(.+?)"')


class HttpCaller:
    def __init__(
        self,
        client: wreq.Client,
        endpoint: Endpoint,
        path: str,
        encode: Callable[[Request], bytes],
        concurrency: int,
    ) -> None:
        self.concurrency = concurrency
        self._client = client
        self._endpoint = endpoint
        self._url = f"{endpoint.url}{path}?{urlencode(endpoint.query)}".removesuffix("?")
        self._encode = encode

    async def __call__(self, request: Request) -> bytes:
        if request.attachment:
            data = await asyncio.to_thread(self._encode, request)
        else:
            data = self._encode(request)
        try:
            response = await self._client.post(self._url, body=data)
            body = await _bounded(response)
        except FAILURES as error:
            raise _failure(error, self._endpoint) from None
        headers = {str(name, "latin-1"): str(value, "latin-1") for name, value in response.headers}
        result = outcome(response.status.as_int(), body, headers, self._endpoint.redact)
        if isinstance(result, Fault):
            raise result
        return result


async def _bounded(response: wreq.Response) -> bytes:
    body = bytearray()
    async for chunk in response.stream():
        if type(chunk) is memoryview:  # and not trailing headers
            body += chunk
        if len(body) > MAX_REPLY_BYTES:
            message = f"The reply is longer than {MAX_REPLY_BYTES:,} bytes."
            raise Fault("server", message, may_have_run=True)
    return bytes(body)


def _failure(error: Exception, endpoint: Endpoint) -> Fault:
    dump = re.sub(r"uri: \S+", "", str(error))

    def meaning(table: dict[str, str]) -> str | None:
        return next((words for sign, words in table.items() if re.search(sign, dump)), None)

    said = SYSTEMS_WORDS.findall(dump)
    cause = endpoint.redact(said[-1]) if said else meaning(PASSING) or "the connection broke"
    if isinstance(error, UNSENT):
        unreached = f"Cannot reach {endpoint.url}{' through the proxy' * bool(endpoint.proxy)}"
        hopeless = meaning(HOPELESS)
        return Fault("setup" if hopeless else "outage", f"{unreached}: {hopeless or cause}")
    if "TimedOut" in dump and not said:
        return Overdue(endpoint.url, endpoint.timeout)
    return Fault("outage", f"No reply from {endpoint.url}: {cause}", may_have_run=True)


def client_for(endpoint: Endpoint) -> wreq.Client:
    """It never sends a request again that may have arrived."""
    return wreq.Client(
        runtime=wreq.Runtime(workers=1),
        user_agent="rubricate",
        headers=endpoint.headers | {"Content-Type": "application/json", "Accept": "*/*"},
        http1_only=True,
        redirect=wreq.redirect.Policy.none(),
        timeout=timedelta(seconds=endpoint.timeout),
        connect_timeout=timedelta(seconds=CONNECT_SECONDS),
        pool_idle_timeout=timedelta(seconds=IDLE_SECONDS),
        dns_options=wreq.DnsOptions(system_dns=True),  # which knows a campus's VPN
        tls_verify=_trusted() if endpoint.url.startswith("https") else True,
        proxies=[wreq.Proxy.all(endpoint.proxy)] if endpoint.proxy else [],
        no_proxy=not endpoint.proxy,
    )


def _trusted() -> wreq.tls.CertStore:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # python.org's build for macOS has no roots
    return wreq.tls.CertStore(context.get_ca_certs(binary_form=True), default_paths=True)


@asynccontextmanager
async def calling(
    endpoint: Endpoint, path: str, encode: Callable[[Request], bytes], concurrency: int
) -> AsyncIterator[HttpCaller]:
    try:
        client = client_for(endpoint)
    except FAILURES as error:
        raise _failure(error, endpoint) from None
    async with client:
        yield HttpCaller(client, endpoint, path, encode, _room_for(concurrency))


def _room_for(calls: int) -> int:
    """How many of these calls the limit on open files allows, once it has been raised."""
    if sys.platform == "win32":
        return calls
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = calls * FILES_PER_CALL + OTHER_FILES
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return calls
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        soft = allowed
    return max(1, (soft - OTHER_FILES) // FILES_PER_CALL)
