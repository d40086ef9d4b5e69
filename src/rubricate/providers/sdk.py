"""What batches through either official SDK share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import httpx2

from rubricate.providers.base import Fault
from rubricate.providers.endpoint import Endpoint
from rubricate.providers.faults import fault_of

CLOCK_SKEW = 24 * 3600
"""How far this machine's clock may be ahead of the provider's: a wrong time zone at the most."""
DAY = 24 * 3600
CONNECT_SECONDS = 10


class Gone(Fault):
    """The provider does not have the batch or file."""


class Sdk:
    def __init__(self, module: ModuleType, endpoint: Endpoint) -> None:
        self._module = module
        self._endpoint = endpoint

    def arguments(self) -> dict[str, Any]:
        """For the SDK's client. Its own retries could create a batch twice."""
        endpoint = self._endpoint
        return {
            "api_key": endpoint.key,
            "base_url": endpoint.url,
            "default_headers": endpoint.headers,
            "default_query": endpoint.query,
            "max_retries": 0,
            "timeout": httpx2.Timeout(endpoint.timeout, connect=CONNECT_SECONDS),
            "http_client": httpx2.Client(follow_redirects=False),
        }

    @contextmanager
    def faults(self, creating: bool = False) -> Iterator[None]:
        """Raise whatever goes wrong as a `Fault`."""
        redact = self._endpoint.redact
        try:
            yield
        except self._module.APIStatusError as error:
            status, response = error.status_code, error.response
            fault = fault_of(status, response.content, response.headers, redact)
            fault.may_have_run = creating and (status >= 500 or status in (408, 409, 499))
            raise (Gone(fault.kind, fault.message) if status == 404 else fault) from None
        except (self._module.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, self._module.APIError) else error
            unreached = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            message = redact(f"No reply from {self._endpoint.url}: {cause or error}")
            raise Fault("outage", message, may_have_run=creating and not unreached) from None
        except (self._module.APIError, ValueError, AttributeError, TypeError) as error:
            # The SDKs pass on whatever comes with a 200, such as a network's login page.
            message = redact(f"The reply from {self._endpoint.url} makes no sense: {error}")
            raise Fault("outage", message[:500], may_have_run=creating) from None


def lines_of(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Split at LF alone: the SDKs' `iter_lines` also splits at U+2028 inside a reply."""
    pending = b""
    for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        yield from filter(bytes.strip, lines)
    if pending.strip():
        yield pending
