"""Requests and outcomes in terms common to the three APIs."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property

ANTHROPIC_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass
class Call:
    api: str
    body: dict = field(repr=False)
    model: str
    limit: float
    schema: dict | None = field(default=None, repr=False)
    system: str = ""
    user: str = ""
    files: list = field(default_factory=list, repr=False)
    marked: str = field(default="", repr=False)
    """The prompt up to its last cache mark."""
    mode: str = "live"
    custom_id: str | None = None
    text: str | None = None
    usage: dict | None = None

    @cached_property
    def records(self):
        for start in reversed(list(re.finditer(r'\[\s*\{\s*"record_id"', self.user))):
            try:
                return json.JSONDecoder().raw_decode(self.user, start.start())[0]
            except ValueError:
                continue
        return []


@dataclass
class Say:
    text: str
    ending: str = "complete"


@dataclass
class Error(Exception):
    status: int
    code: str | None = None
    message: str = "The stand-in was told to fail."
    headers: dict = field(default_factory=dict)

    def body(self, api):
        if api == "messages":
            error = {"type": ANTHROPIC_TYPES.get(self.status, "api_error"), "message": self.message}
            details = {"details": {"error_code": self.code}} if self.code else {}
            return {"type": "error", "error": error | details}
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        if self.code == "credit_balance_exhausted":
            kind = "insufficient_quota"
        return {"error": {"message": self.message, "type": kind, "param": None, "code": self.code}}


def require(condition, message, code=None):
    if not condition:
        raise Error(400, code, message)
