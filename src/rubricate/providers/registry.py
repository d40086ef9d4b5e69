"""From a provider's kind to its wire format."""

from importlib import import_module
from pathlib import Path

from rubricate.protocol.definition import Definition
from rubricate.providers.base import Wire
from rubricate.study.provider import Provider

WIRES = {
    "openai": ("responses", "ResponsesWire"),
    "anthropic": ("messages", "MessagesWire"),
    "openai_compatible": ("chat", "ChatWire"),
    "python": ("function", "FunctionWire"),
    "local": ("local", "LocalWire"),
}


def wire_for(definition: Definition, provider: Provider, folder: Path, requests: int) -> Wire:
    """`folder` holds the config; `requests`, the size of the run, decides on prompt caching."""
    module, name = ("server", "ServedWire") if provider.serve else WIRES[provider.kind]
    wire = getattr(import_module(f"{__package__}.{module}"), name)
    return wire(definition, provider, folder, requests)
