"""Answers that fit a schema."""

import json
import math
import random


def default_answer(call):
    """A JSON value that fits the request's schema, the same for a row in any pack."""
    schema = call.schema
    if schema is None:
        return "yes"
    item = schema.get("properties", {}).get("results", {}).get("items", {})
    alias = item.get("properties", {}).get("record_id")
    if alias is None:
        return example(
            schema, schema, _seeded(call.records[0] if call.records else {"": call.user})
        )
    records = call.records or [{"record_id": name} for name in alias["enum"]]
    fields = item | {
        "properties": {k: v for k, v in item["properties"].items() if k != "record_id"}
    }
    return {
        "results": [
            {"record_id": r["record_id"]} | example(fields, schema, _seeded(r)) for r in records
        ]
    }


def _seeded(record):
    return random.Random(json.dumps({k: v for k, v in record.items() if k != "record_id"}))


def example(schema, root, rng):
    if "$ref" in schema:
        return example(root["$defs"][schema["$ref"].rpartition("/")[2]], root, rng)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return rng.choice(schema["enum"])
    if "anyOf" in schema:
        return example(schema["anyOf"][0], root, rng)
    kind = schema.get("type", "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {
            name: example(child, root, rng) for name, child in schema.get("properties", {}).items()
        }
    if kind == "array":
        return [example(schema["items"], root, rng) for _ in range(schema.get("minItems", 1))]
    if kind in ("integer", "number"):
        bounds = schema | _described(schema)
        return min(max(1, math.ceil(bounds.get("minimum", 1))), bounds.get("maximum", math.inf))
    return {"string": "text", "boolean": rng.random() < 0.5, "null": None}[kind]


def _described(schema):
    """A model reads the bounds in a description, too."""
    last = schema.get("description", "").rpartition("\n")[2]
    return json.loads(last) if last.startswith('{"') else {}
