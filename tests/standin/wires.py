"""Short ways for tests to make wires and requests, and to call them."""

import asyncio
from pathlib import Path

from rubricate.protocol.definition import Definition
from rubricate.protocol.request import Attachment, Request
from rubricate.providers.base import Fault
from rubricate.providers.registry import wire_for
from rubricate.study.attachments import inspect
from rubricate.study.provider import Provider

MODELS = {"openai": "gpt-6-luna", "anthropic": "claude-haiku-5-5", "openai_compatible": "small"}
SCHEMA = {
    "type": "object",
    "properties": {"topic": {"type": "string", "enum": ["health", "defense"]}},
    "required": ["topic"],
    "additionalProperties": False,
}


def make_wire(kind, url=None, *, requests=1, folder=Path(), protocol=None, **settings):
    provider = Provider(**{"kind": kind, "model": MODELS.get(kind, ""), "base_url": url} | settings)
    defaults = {
        "kind": kind,
        "model": provider.model,
        "identity": "",
        "options": provider.options,
        "system": "Code the title.",
        "user": "${records_json}",
        "schema": SCHEMA,
        "reply": "json",
        "rows_per_request": 1,
    }
    return wire_for(Definition(**defaults | (protocol or {})), provider, folder, requests)


def make_request(user="A bill on hospitals", **changes):
    defaults = {
        "system": "Code the title.",
        "user": user,
        "schema": SCHEMA,
        "records": [{"record_id": "r1", "title": user}],
        "replicate": 1,
        "options": {},
        "max_output_tokens": 100,
    }
    return Request(**defaults | changes)


def attach(folder, name):
    facts = inspect(folder, name)
    return Attachment(folder / name, facts.media_type, facts.sha256, facts.size, 0)


def ask_all(wire, requests, offline=False, together=False):
    """The `Reply` to each request, or its `Fault`."""

    async def one(call, request):
        try:
            body = await call(request)
        except Fault as fault:
            return fault
        assert b"\n" not in body
        return wire.read(body)

    async def every():
        async with wire.connect(offline) as call:
            if together:
                return await asyncio.gather(*(one(call, request) for request in requests))
            return [await one(call, request) for request in requests]

    return asyncio.run(every())


def ask(wire, request=None):
    return ask_all(wire, [request or make_request()])[0]
