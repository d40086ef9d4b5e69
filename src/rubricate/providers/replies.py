"""Reading replies that may hold anything."""

from typing import Any

import msgspec

from rubricate.providers.base import Usage

MOST_TOKENS = 2**53


def parsed(body: bytes) -> dict[str, Any]:
    try:
        return mapping(msgspec.json.decode(body))
    except (ValueError, RecursionError):
        return {}


def mapping(value: Any) -> dict[str, Any]:
    return value if type(value) is dict else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def string(value: Any) -> str | None:
    return value if type(value) is str else None


def text_of(parts: list[dict[str, Any]], kind: str) -> str:
    """The joined text of the content parts of one type."""
    return "".join([string(part.get("text")) or "" for part in parts if part.get("type") == kind])


def usage_of(*reported: Any) -> Usage:
    """Check the reported input, output, total, cache read and cache write counts."""
    counts = [
        value if type(value) is int and 0 <= value < MOST_TOKENS else _whole(value)
        for value in reported
    ]
    sent, received, total, read, written = counts
    if total is None and sent is not None and received is not None:
        total = sent + received
    malformed = counts.count(None) != reported.count(None)
    return Usage(sent, received, total, read or 0, written or 0, malformed)


def openai_usage(reply: dict[str, Any], sent: str, received: str) -> Usage:
    """Chat Completions and Responses count alike, under other names."""
    usage = mapping(reply.get("usage"))
    details = mapping(usage.get(sent + "_details"))
    return usage_of(
        usage.get(sent),
        usage.get(received),
        usage.get("total_tokens"),
        details.get("cached_tokens"),
        details.get("cache_write_tokens"),
    )


def _whole(value: Any) -> int | None:
    whole = type(value) is float and value.is_integer() and 0 <= value < MOST_TOKENS
    return int(value) if whole else None
