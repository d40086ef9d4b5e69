"""A JSON schema in the subset that a provider can enforce.

Rules outside the subset move into descriptions. Replies are checked against the original.
"""

import json
from typing import Any
from urllib.parse import unquote

from rubricate.errors import StudyError

Schema = dict[str, Any]

UNSENT = {"$schema", "$id", "$comment", "$defs", "definitions", "title", "discriminator"}
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
OPENAI_RULES = {
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
}
TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


class Inexpressible(Exception):
    """Any schema in the subset would forbid the answers that the original asks for."""


def openai_format(schema: Schema) -> Schema:
    """The name, schema and strictness of a `json_schema` format."""
    try:
        return {"name": "answer", "schema": _Adapter(schema, openai=True).run(), "strict": True}
    except Inexpressible:
        return {"name": "answer", "schema": schema, "strict": False}


def anthropic_schema(schema: Schema) -> Schema:
    try:
        return _Adapter(schema, openai=False).run()
    except Inexpressible as error:
        raise StudyError(
            f"task.output_schema: Anthropic cannot answer with {error}. "
            "Spell that part out, or use another provider."
        ) from None


class _Adapter:
    def __init__(self, root: Schema, openai: bool) -> None:
        self.root = root
        self.openai = openai
        self.scopes = [root]
        """A row's schema keeps its own `$defs` when it is placed inside a pack's."""
        self.names: dict[str, str] = {}
        self.definitions: dict[str, Schema] = {}
        self.open: list[str] = []

    def run(self) -> Schema:
        adapted = self.adapt(self.flat(self.root))
        if adapted.get("type") != "object":
            raise Inexpressible("anything but one object at the top")
        return adapted | ({"$defs": self.definitions} if self.definitions else {})

    def adapt(self, node: Any) -> Schema:
        if not isinstance(node, dict):
            raise Inexpressible("a value of no stated type")
        if "$defs" in node or "definitions" in node:
            self.scopes.append(node)
        reference = node.get("$ref")
        if reference is None:
            return self.restricted(self.flat(node))
        if reference in self.open and not self.openai:
            raise Inexpressible(f"a schema that contains itself ({reference})")
        if len(node) == 1 or reference in self.open:
            return {"$ref": f"#/$defs/{self.defined(reference)}"}
        return self.inside(reference, node)  # a reference may have no other keyword beside it

    def inside(self, reference: str, node: Schema) -> Schema:
        self.open.append(reference)
        adapted = self.restricted(self.flat(node))
        self.open.pop()
        return adapted

    def defined(self, reference: str) -> str:
        if reference not in self.names:
            name = reference.rpartition("/")[2]
            if not name.isidentifier() or name in self.names.values():
                name = f"definition_{len(self.names)}"
            self.names[reference] = name
            self.definitions[name] = self.inside(reference, {"$ref": reference})
        return self.names[reference]

    def target(self, reference: str) -> Any:
        for node in reversed(self.scopes) if reference.partition("/")[0] == "#" else ():
            try:
                for step in unquote(reference).split("/")[1:]:
                    key = step.replace("~1", "/").replace("~0", "~")
                    node = node[int(key) if isinstance(node, list) else key]
            except (LookupError, TypeError, ValueError):
                continue
            return node
        raise Inexpressible(f"the reference {reference}")

    def flat(self, node: Any) -> Schema:
        """The node with its `$ref` and `allOf` merged into it."""
        if not isinstance(node, dict):
            return {}
        parts = [self.target(node["$ref"])] if "$ref" in node else []
        own = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        merged: Schema = {}
        for part in [*map(self.flat, parts + node.get("allOf", [])), own]:
            earlier, merged = merged, merged | part
            if "properties" in earlier:
                merged["properties"] = earlier["properties"] | {
                    name: {"allOf": [earlier["properties"][name], child]}
                    if name in earlier["properties"]
                    else child
                    for name, child in part.get("properties", {}).items()
                }
            if "required" in earlier:
                merged["required"] = earlier["required"] + part.get("required", [])
        return merged

    def restricted(self, node: Schema) -> Schema:
        rest = {key: value for key, value in node.items() if key not in UNSENT}
        description = rest.pop("description", "")
        adapted = self.shape(rest)
        for key in [key for key, value in rest.items() if self.enforces(key, value)]:
            adapted[key] = rest.pop(key)
        if rest:
            description = f"{description}\n\n{json.dumps(rest, ensure_ascii=False)}".lstrip()
        return adapted | ({"description": description} if description else {})

    def enforces(self, key: str, value: Any) -> bool:
        if key == "format":
            return value in FORMATS
        return key in OPENAI_RULES if self.openai else key == "minItems" and value <= 1

    def shape(self, rest: Schema) -> Schema:
        """Take the keywords that give a value its structure out of `rest`."""
        stated = rest.pop("type", "object" if "properties" in rest else None)
        values = [rest["const"]] if "const" in rest else rest.get("enum")
        if values and all(type(value) in TYPES for value in values):
            rest.pop("const", None)
            rest.pop("enum", None)
            kinds = list(dict.fromkeys(TYPES[type(value)] for value in values))
            if len(kinds) == 1:
                return {"type": kinds[0], "enum": values}
            return {"type": kinds, "enum": values} if self.openai else {"enum": values}
        choice = next((key for key in ("anyOf", "oneOf") if key in rest), None)
        if choice and not rest.keys() & {"properties", "items"}:
            inherited = {"type": stated} if stated else {}
            return {
                "anyOf": [
                    self.adapt(inherited | b if isinstance(b, dict) else b)
                    for b in rest.pop(choice)
                ]
            }
        if stated is None:
            raise Inexpressible("a value of no stated type")
        adapted = {"type": stated}
        if "object" in stated:
            adapted |= self.members(rest)
        if "array" in stated:
            if "prefixItems" in rest:
                rest["items"] = {
                    "anyOf": rest["prefixItems"] + ([rest["items"]] if rest.get("items") else [])
                }
            adapted["items"] = self.adapt(rest.pop("items", None))
        return adapted

    def members(self, rest: Schema) -> Schema:
        closed = rest.pop("additionalProperties", True) is False and "patternProperties" not in rest
        if not closed and not rest.get("properties"):
            raise Inexpressible("an object whose properties are not listed")
        required = rest.pop("required", [])
        properties = {}
        for name, child in rest.pop("properties", {}).items():
            if child is not False:
                adapted = self.adapt(child)
                properties[name] = (
                    _nullable(adapted) if self.openai and name not in required else adapted
                )
        listed = [name for name in properties if self.openai or name in required]
        return {"properties": properties, "required": listed, "additionalProperties": False}


def _nullable(schema: Schema) -> Schema:
    """OpenAI requires every property, so null stands for one that is left out."""
    branches = schema.get("anyOf", [schema])
    if any("null" in branch.get("type", "") for branch in branches):
        return schema
    return (schema if "anyOf" in schema else {}) | {"anyOf": [*branches, {"type": "null"}]}
