"""What a provider's error means for a run."""

import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from rubricate.providers.base import Fault, FaultKind
from rubricate.providers.replies import mapping, mappings, parsed, string

LONGEST_MESSAGE = 1000

# The first match wins. Codes are matched whatever the status, since billing comes as 400 and 429.
BY_CODE: dict[FaultKind, str] = {
    "billing": r"insufficient_quota|credit_balance|spend_limit|usage_limit|billing",
    "unsent": r"batch_expired|batch_cancell?ed",
    "queue_full": r"token_limit_exceeded",
    "too_long": r"context_length_exceeded|exceed_context_size|request_too_large|string_above_max",
    "rejected": r"invalid_prompt|_policy|content_filter|image",
    "setup": r"model_not_found|invalid_api_key|invalid_json_schema|data_residency"
    r"|(unsupported|unknown)_(parameter|value)",
}
# Messages may quote a row, so they are read only when the status says nothing more.
BY_MESSAGE: dict[FaultKind, str] = {
    "billing": r"credit balance is too low|api usage limits|spend(ing)? limit",
    "doubtful": r"max_(completion_)?tokens'? is too large",
    "too_long": r"(prompt|input) (is )?too long|maximum (context|model) length"
    r"|exceeds? (the )?(available |maximum |max )?context",
    "rejected": r"could not process (image|pdf)|image (exceeds|dimensions)|pdf specified"
    r"|content filtering policy",
    "setup": r"invalid (json )?schema|output_config|extra inputs are not permitted|invalid model"
    r"|(deprecated|not supported) (for|with) this model|model \S+ (not found|does not exist)",
}
# For errors that come without a status: in a batch's results, or inside a 200.
STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "slow_down": 429,
    "timeout_error": 408,
    "overloaded_error": 529,
}
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class _Envelope(msgspec.Struct, gc=False):
    error: Any = None
    status: Any = None
    choices: msgspec.Raw = msgspec.Raw()
    output: msgspec.Raw = msgspec.Raw()
    content: msgspec.Raw = msgspec.Raw()


_envelope = msgspec.json.Decoder(_Envelope).decode


def outcome(
    status: int, body: bytes, headers: Mapping[str, str], redact: Callable[[str], str]
) -> bytes | Fault:
    """A reply as JSON on one line, or the fault that came in its place."""
    if status != 200:
        return fault_of(status, body, headers, redact)
    if not body.isascii():
        body = body.decode(errors="replace").encode()
    try:
        reply = _envelope(body)
    except (ValueError, RecursionError):
        reply = _Envelope()
    if reply.error or reply.status == "failed":
        fault = fault_of(0, body, headers, redact)
        fault.may_have_run = bool(parsed(body).get("usage"))
        return fault
    if not (reply.choices or reply.output or reply.content):
        start = redact(body.decode())[:200]
        message = f"The server sent something other than a model's reply in JSON: {start!r}"
        return Fault("doubtful", message, may_have_run=True)
    return body.translate(None, b"\r\n")


def fault_of(
    status: int, body: bytes, headers: Mapping[str, str], redact: Callable[[str], str]
) -> Fault:
    """Classify an error. `status` is 0 if it came without one."""
    error = _error(body)
    found = (error.get("code"), error.get("type"), mapping(error.get("details")).get("error_code"))
    codes = [str(code) for code in found if code]
    text = string(error.get("message")) or body.decode(errors="replace")
    if 300 <= status < 400:
        text = f"redirected to {headers.get('location')}. Put the final address in base_url."
    label = " ".join(dict.fromkeys([f"HTTP {status}"] * bool(status) + codes))
    message = " ".join(redact(f"{label}: {text}").split()).strip(": ")[:LONGEST_MESSAGE]
    kind = _kind(status or _implied_status(codes), " ".join(codes), text.lower())
    wait = _retry_after(headers) or (_reset(headers) if kind == "rate_limit" else None)
    return Fault(kind, message or "The provider gave no reason.", wait, may_have_run=status == 504)


def _error(body: bytes) -> dict[str, Any]:
    """The innermost error object, however a server wraps it."""
    error = next(iter(mappings(parsed(b'{"e":%b}' % body).get("e"))), None) or parsed(body)
    while inner := error.get("error") or error.get("detail"):
        if not isinstance(inner, dict):
            return {"message": str(inner)} | error
        error = inner
    return error


def _implied_status(codes: list[str]) -> int:
    implied = (
        int(code) if re.fullmatch(r"[45]\d\d", code) else STATUSES.get(code) for code in codes
    )
    return next(filter(None, implied), 500)


def _kind(status: int, codes: str, message: str) -> FaultKind:
    for kind, pattern in BY_CODE.items():
        if re.search(pattern, codes):
            return kind
    if status in (400, 422, 500):
        for kind, pattern in BY_MESSAGE.items():
            if re.search(pattern, message):
                return kind
    if status == 429 and "processing queue" in message:
        return "queue_full"
    if status == 429:
        # One request that is larger than a minute's allowance would be refused for ever.
        return "doubtful" if "request too large" in message else "rate_limit"
    if status == 402:
        return "billing"
    if status == 413:
        return "too_long"
    if status in (401, 403, 404, 405, 407) or 300 <= status < 400:
        return "setup"
    if status in (408, 409, 502, 503, 504, 529):
        return "outage"
    return "server" if status >= 500 else "doubtful"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    readings: list[Callable[[], float]] = [
        lambda: float(headers.get("retry-after-ms", "")) / 1000,
        lambda: float(value),
        lambda: parsedate_to_datetime(value).timestamp() - time.time(),
    ]
    for read in readings:
        with suppress(ValueError):
            if 0 < (seconds := read()) < math.inf:
                return seconds
    return None


def _reset(headers: Mapping[str, str]) -> float | None:
    """The time until the allowances that are used up come back."""
    waits = [0.0]
    for name, value in headers.items():
        if "ratelimit" in name.lower() and "remaining" in name.lower() and value == "0":
            reset = headers.get(name.lower().replace("remaining", "reset"), "")
            parts = re.findall(r"(\d+(?:\.\d+)?)(ms|s|m|h)", reset)
            waits.append(sum(float(number) * UNITS[unit] for number, unit in parts))
            with suppress(ValueError):
                waits.append(datetime.fromisoformat(reset).timestamp() - time.time())
    return max(waits) or None
