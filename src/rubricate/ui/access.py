"""Who may ask the app for what.

A token travels in each address and never in a cookie, which a browser would also send to every
other port of this host, and so to other users of a login node.
"""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from aiohttp import web

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

LOOPBACK = ("127.0.0.1", "localhost", "::1")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
SANDBOX = {
    "Content-Security-Policy": (
        "sandbox allow-scripts allow-downloads; default-src 'none'; img-src data: blob:; "
        "font-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'"
    )
}
"""For a page that holds users' text and that the app did not write."""


def _token() -> str:
    return secrets.token_urlsafe(24)


@dataclass(frozen=True)
class Tokens:
    owner: str = field(default_factory=_token)
    coder: str = field(default_factory=_token)
    """Opens blind coding alone."""
    report: str = field(default_factory=_token)
    """Opens the report alone, since a page can read its own address."""

    def opening(self, path: str) -> list[str]:
        section = path.split("/")[1]
        if section == "report.html":
            return [self.report]
        return [self.owner, self.coder] if section in ("code", "static") else [self.owner]


TOKENS = web.AppKey("tokens", Tokens)


def _is_loopback(host: str) -> bool:
    """On any port, since a tunnel may end at another."""
    try:
        return urlsplit(f"//{host}").hostname in LOOPBACK
    except ValueError:
        return False


@web.middleware
async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
    host = request.headers.get("Host", "")
    if not _is_loopback(host):
        raise web.HTTPForbidden(text="This app answers at 127.0.0.1 and localhost only.")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise web.HTTPForbidden(text="This app does not answer other sites.")
    given = request.query.get("token", "").encode(errors="replace")
    allowed = request.app[TOKENS].opening(f"{request.path}/")
    if not any(secrets.compare_digest(given, token.encode()) for token in allowed):
        raise web.HTTPForbidden(
            text="Open the whole address that `rubricate ui` printed. Each start has a new one."
        )
    return await handler(request)


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
