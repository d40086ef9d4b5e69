"""The JSON schema of one row's answer, and the fields that it describes."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from rubricate.errors import StudyError
from rubricate.study.codebook import Codebook, Type, fold
from rubricate.study.document import read_document, typed
from rubricate.study.text import read_text

Schema = dict[str, Any]
Level = Type | Literal["nested"]
NULL = "null"
"""How a cell says that null is the answer, where an empty one says that there is none."""


@dataclass(frozen=True)
class AnswerField:
    """One top-level property of an answer, with its level of measurement."""

    name: str
    level: Level
    labels: tuple[Any, ...] = ()
    optional: bool = False
    counts_null: bool = False
    """Null is its last category, as it is for a gold field once a label says so."""

    @property
    def column(self) -> str:
        """Its column in the merged table, where `status` is taken."""
        return "status_answer" if self.name == "status" else self.name

    @property
    def family(self) -> str:
        """Fields of one family can be compared."""
        return {"ordinal": "nominal", "integer": "number"}.get(self.level, self.level)

    @property
    def spells_null(self) -> bool:
        """Whether the cell `null` means null, and not a label of that name."""
        return self.optional and NULL not in (fold(str(label)) for label in self.labels)

    @property
    def can_count_null(self) -> bool:
        return self.spells_null and self.family in ("nominal", "boolean")

    def extended(self, labels: Iterable[Any]) -> "AnswerField":
        """The field with those of `labels` added that it lacks, letter case aside."""
        known = {fold(str(label)) for label in self.labels}
        added = [label for label in labels if self.labels and fold(str(label)) not in known]
        return replace(self, labels=(*self.labels, *added))


def fields_from_json(described: list[dict[str, Any]]) -> dict[str, AnswerField]:
    return {f["name"]: replace(AnswerField(**f), labels=tuple(f["labels"])) for f in described}


def read_json_file(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise StudyError(
            f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}). Correct it."
        ) from None
    except RecursionError:
        raise StudyError(f"{path}: the JSON nests too deeply. Simplify it.") from None


def read_schema(path: Path) -> Schema:
    from jsonschema import Draft202012Validator, SchemaError

    in_yaml = path.suffix.lower() in (".yaml", ".yml")
    schema = typed(read_document(path).content) if in_yaml else read_json_file(path)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise StudyError(
            f"{path}: this is not a valid JSON schema: at {error.json_path}, {error.message}."
        ) from None
    for reference in _references(schema):
        try:
            _follow(reference, schema)
        except (LookupError, TypeError, ValueError):
            raise StudyError(
                f'{path}: "$ref": "{reference}" points to nothing in this file. '
                'Put the definition under "$defs".'
            ) from None
    if not isinstance(schema, dict) or not schema.get("properties"):
        raise StudyError(f'{path}: describe one row as "type": "object", with its "properties".')
    return schema


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("$ref"), str):
            yield node["$ref"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _references(child)


def _follow(reference: str, root: Schema) -> Any:
    start, *steps = reference.split("/")
    if start != "#":
        raise LookupError(reference)
    node: Any = root
    for step in steps:
        key = step.replace("~1", "/").replace("~0", "~")
        node = node[int(key) if isinstance(node, list) else key]
    return node


def branches(node: Any, root: Schema) -> list[Schema]:
    """The plain schemas that a value may follow, null left out."""
    return [branch for branch in _opened(node, root) if branch.get("type") != "null"]


def _opened(node: Any, root: Schema, followed: tuple[str, ...] = ()) -> list[Schema]:
    """A schema without its references and unions."""
    if not isinstance(node, dict):
        return [{}]
    if reference := node.get("$ref"):
        if reference in followed:
            return []
        return _opened(_follow(reference, root), root, (*followed, reference))
    options = node.get("anyOf") or node.get("oneOf") or node.get("allOf")
    if options and not node.keys() & {"type", "enum", "properties"}:
        return [branch for option in options for branch in _opened(option, root, followed)]
    return [node]


def choices(node: Any, root: Schema) -> list[Any]:
    """The values that a schema lists, if it allows no others."""
    listed = [
        branch.get("enum", [branch["const"]] if "const" in branch else None)
        for branch in branches(node, root)
    ]
    if None in listed:
        return []
    return [value for values in listed for value in values or () if value is not None]


def json_type(node: Any, root: Schema) -> str | None:
    """The one JSON type of a schema's values, null aside; None if there are several."""
    names = {bool: "boolean", int: "integer", float: "number", str: "string"}
    types = {names.get(type(value)) for value in choices(node, root)}
    if not types:
        for branch in branches(node, root):
            declared = branch.get("type", "object" if "properties" in branch else None)
            types.update(declared if isinstance(declared, list) else [declared])
    types.discard("null")
    if types == {"integer", "number"}:
        return "number"
    return types.pop() if len(types) == 1 else None


def answer_fields(schema: Schema, codebook: Codebook | None = None) -> list[AnswerField]:
    if codebook:
        asked = codebook.asked.items()
        return [AnswerField(name, v.type, tuple(v.labels), v.optional) for name, v in asked]
    required = schema.get("required", ())
    return [
        replace(
            _field(name, node, schema), optional=name not in required or _allows_null(node, schema)
        )
        for name, node in schema["properties"].items()
    ]


def _allows_null(node: Any, root: Schema) -> bool:
    plain = _opened(node, root)
    return any(NULL in one.get("type", ()) or None in one.get("enum", ()) for one in plain)


def _field(name: str, node: Any, root: Schema) -> AnswerField:
    kind = json_type(node, root)
    if kind == "boolean":
        return AnswerField(name, "boolean")
    if kind and (labels := choices(node, root)):
        return AnswerField(name, "nominal", tuple(labels))
    if kind == "array" and (labels := choices(branches(node, root)[0].get("items"), root)):
        return AnswerField(name, "multi", tuple(labels))
    levels: dict[str | None, Level] = {"string": "text", "integer": "integer", "number": "number"}
    return AnswerField(name, levels.get(kind, "nested"))
