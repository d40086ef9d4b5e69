"""The documented limits on schemas."""

import json
from functools import lru_cache

from standin.calls import require

SHARED = {
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "const",
    "anyOf",
    "$ref",
    "$defs",
    "description",
    "title",
    "format",
    "pattern",
    "minItems",
}
ALLOWED = {
    "openai": SHARED
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"},
    "anthropic": SHARED | {"allOf", "default"},
}


def check_schema(schema, vendor):
    _check(json.dumps(schema), vendor)


@lru_cache(maxsize=256)
def _check(text, vendor):
    root = json.loads(text)

    def need(condition, message):
        require(
            condition,
            f"Invalid schema: {message}",
            "invalid_json_schema" if vendor == "openai" else None,
        )

    nodes = []

    def visit(node, depth, path):
        nodes.append(node)
        need(not (unknown := node.keys() - ALLOWED[vendor]), f"{unknown} is not permitted")
        need(node is root or "$defs" not in node, "$defs must be at the top")
        if "$ref" in node:
            name = node["$ref"].removeprefix("#/$defs/")
            need(name in root.get("$defs", {}), f"{node['$ref']} is not defined")
            need(vendor != "openai" or len(node) == 1, "$ref cannot have keywords")
            need(vendor == "openai" or name not in path, "recursion is not supported")
            if name not in path:
                visit(root["$defs"][name], depth, [*path, name])
            return
        typed = {"type", "anyOf"} | ({"enum", "const", "allOf"} if vendor == "anthropic" else set())
        need(node.keys() & typed, "a schema must have a 'type' key")
        kind, properties = node.get("type", ""), node.get("properties", {})
        if "object" in kind:
            need(node.get("additionalProperties") is False, "additionalProperties must be false")
        need("array" not in kind or "items" in node, "an array needs items")
        if vendor == "openai":
            need(
                set(node.get("required", [])) == set(properties), "all properties must be required"
            )
            need(depth <= 10, "more than 10 levels")
        else:
            need(node.get("minItems", 0) <= 1, "minItems must be 0 or 1")
        for child in properties.values():
            visit(child, depth + 1, path)
        for child in node.get("anyOf", []) + ([node["items"]] if "items" in node else []):
            visit(child, depth, path)

    need(root.get("type") == "object", "the root must be an object")
    visit(root, 0, [])
    members = [
        (name, child, node) for node in nodes for name, child in node.get("properties", {}).items()
    ]
    if vendor == "openai":
        need(len(members) <= 5000, "more than 5,000 properties")
        distinct = {id(node): node for node in nodes}.values()
        need(sum(len(node.get("enum", [])) for node in distinct) <= 1000, "over 1,000 enum values")
    else:
        optional = sum(name not in node.get("required", []) for name, _, node in members)
        unions = sum("anyOf" in c or isinstance(c.get("type"), list) for _, c, _ in members)
        need(optional <= 24 and unions <= 16, "too many optional or union properties")
