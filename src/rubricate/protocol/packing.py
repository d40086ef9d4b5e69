"""Rows to keys, and packs of rows to requests."""

from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec

from rubricate.protocol.definition import Definition, digest
from rubricate.protocol.request import Attachment, Request
from rubricate.protocol.template import compile_template

BYTES_PER_TOKEN = 4
ROOT_KEYWORDS = ("$schema", "$id", "$defs", "definitions")

encode = msgspec.json.Encoder().encode


class Unit(msgspec.Struct, omit_defaults=True, gc=False):
    """What a model is told about a row. Rows with equal units share their answers."""

    fields: dict[str, Any]
    id: str | None = None
    """Only if the prompt places it."""
    file: dict[str, Any] | None = None

    def hash(self) -> str:
        content = encode(self.fields)
        if self.id is not None or self.file:
            content += encode([self.id, self.file and self.file["sha256"]])
        return digest(content)


def alias(position: int) -> str:
    return f"r{position + 1}"


def _repointed(node: Any) -> Any:
    """A schema whose references still hold once the row has moved into `results`."""
    if isinstance(node, list):
        return [_repointed(item) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _repointed(item) for key, item in node.items()}
    target = node.get("$ref")
    if isinstance(target, str) and not target.startswith(("#/$defs/", "#/definitions/")):
        moved["$ref"] = "#/$defs/whole_row" + target.removeprefix("#")
    return moved


def pack_schema(row: dict[str, Any], size: int) -> dict[str, Any]:
    """The schema of a reply that lists `size` answers, each with its row's alias."""
    moved = _repointed(row)
    shared = {key: value for key, value in moved.items() if key in ROOT_KEYWORDS}
    item = {key: value for key, value in moved.items() if key not in ROOT_KEYWORDS}
    if moved != row:
        shared["$defs"] = shared.get("$defs", {}) | {"whole_row": dict(item)}
    record_id = {"type": "string", "enum": [alias(position) for position in range(size)]}
    item["properties"] = {"record_id": record_id, **item["properties"]}
    item["required"] = ["record_id", *item.get("required", [])]
    results = {"type": "array", "items": item, "minItems": size, "maxItems": size}
    return {
        "type": "object",
        "properties": {"results": results},
        "required": ["results"],
        "additionalProperties": False,
        **shared,
    }


class Packer:
    """Makes one protocol's requests."""

    def __init__(self, definition: Definition, max_output_tokens: int) -> None:
        self.definition = definition
        self.max_output_tokens = max_output_tokens
        self.literals, self.names = compile_template(definition.user)
        self.places_id = "field_record_id" in self.names
        self.lists_rows = "records_json" in self.names
        self._frame: Callable[[int], tuple[dict[str, Any] | None, int]] = cache(self._make_frame)

    def _make_frame(self, size: int) -> tuple[dict[str, Any] | None, int]:
        """The reply's schema, and the bytes that it and the system prompt add to a request."""
        definition = self.definition
        schema = pack_schema(definition.schema, size) if self.lists_rows else definition.schema
        system_bytes = len(definition.system.encode())
        if definition.reply == "label":
            return None, system_bytes
        return schema, system_bytes + len(encode(schema))

    def request(
        self, units: list[Unit], replicate: int, attachment: Attachment | None = None
    ) -> Request:
        records = [{"record_id": alias(i), **unit.fields} for i, unit in enumerate(units)]
        parts = [self.literals[0]]
        for position, name in enumerate(self.names, 1):
            if name == "records_json":
                value = encode(records).decode()
            elif name == "field_record_id":
                value = str(units[0].id)
            else:
                cell = units[0].fields[name.removeprefix("field_")]
                value = "" if cell is None else str(cell)
            parts += (value, self.literals[position])
        return Request(
            self.definition.system,
            "".join(parts),
            self._frame(len(units))[0],
            records,
            replicate,
            self.definition.options,
            self.max_output_tokens,
            attachment,
        )

    def text_bytes(self, request: Request) -> int:
        """The size of both prompts and the schema, which no count of their tokens can exceed."""
        return self._frame(len(request.records))[1] + len(request.user.encode())
