"""YAML files, read so that `no` and `007` stay text, and checked against a typed definition."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from rubricate.errors import StudyError, suggest
from rubricate.study.text import read_text

MAX_DEPTH = 50
MAX_VALUES = 1_000_000
NULLS = ("", "~", "null", "Null", "NULL")
INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,30})")
DECIMAL = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?")
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

Location = tuple[str | int, ...]


class Unquoted(str):
    """A scalar as it was typed. The setting that receives it decides what it means."""


def typed(value: Any) -> Any:
    """Give unquoted scalars their JSON types, where no definition says what they are."""
    if isinstance(value, dict):
        return {str(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    if value in NULLS:
        return None
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if INTEGER.fullmatch(value):
        return int(value)
    return float(value) if DECIMAL.fullmatch(value) else str(value)


JsonObject = Annotated[dict[str, Any], AfterValidator(typed)]


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, Unquoted) and value in NULLS)


class Section(BaseModel):
    """A mapping with a fixed set of keys. A key left empty takes its default.

    The docstring under each key goes into the reference page and the schema for editors.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {} if _is_null(value) else value
        return {
            key: item
            for key, item in value.items()
            if not _is_null(item) or (key == "label" and item)
        }

    @model_validator(mode="wrap")
    @classmethod
    def _suggest_keys(cls, value: Any, handler: Any) -> Any:
        try:
            return handler(value)
        except ValidationError as error:
            details: list[Any] = [cls._reworded(detail) for detail in error.errors()]
            raise ValidationError.from_exception_data(cls.__name__, details) from None

    @classmethod
    def _reworded(cls, detail: ErrorDetails) -> dict[str, Any]:
        message = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            message = f"unknown key. {suggest(str(detail['loc'][-1]), list(cls.model_fields))}"
        elif detail["type"] == "missing":
            message = "this key is required. Add it."
        elif detail["type"] in ("model_type", "dict_type"):
            message = "expected `key: value` pairs here. Check the indentation."
        elif detail["type"] not in ("worded", "value_error"):
            found = f', not "{detail["input"]}"' if isinstance(detail["input"], str) else ""
            message = f"{re.sub(r'^Input |, unable to .*', '', message)}{found}."
        worded = PydanticCustomError("worded", "{message}", {"message": message})
        return {"type": worded, "loc": detail["loc"], "input": detail["input"]}


Model = TypeVar("Model", bound=BaseModel)


@dataclass
class Document:
    path: Path
    content: Any
    lines: dict[Location, int]

    def problem(self, location: Location, message: str) -> str:
        """Word a problem with the file, line and key at which it stands."""
        known = (location[:length] for length in range(len(location), 0, -1))
        line = next((f", line {self.lines[part]}" for part in known if part in self.lines), "")
        key = ".".join(str(part) for part in location if part != "[key]")
        return f"{self.path}{line}: {key + ': ' if key else ''}{message}"

    def parse(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.content)
        except ValidationError as error:
            found = [self.problem(detail["loc"], detail["msg"]) for detail in error.errors()]
            raise StudyError(*found) from None


def read_document(path: Path, text: str | None = None) -> Document:
    """Read a YAML file, or `text` as if it stood in that file."""
    text = read_text(path) if text is None else text
    try:
        _refuse_deep_nesting(path, text)
        root = yaml.compose(text, Loader=LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        hidden = re.search(r"(^ *|:|-)\xa0", text, re.MULTILINE)
        hint = hidden and f" Line {text.count(chr(10), 0, hidden.end()) + 1} has a no-break space."
        raise StudyError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML "
            f"({getattr(error, 'problem', None) or error}). Indent with spaces, not tabs, "
            f"and put quotes around text that holds a colon.{hint or ''}"
        ) from None
    document = Document(path, {}, {})
    if root is not None:
        document.content = _convert(root, (), document)
    return document


def _too_large(path: Path) -> StudyError:
    return StudyError(
        f"{path}: the file nests deeper than {MAX_DEPTH} levels, or its aliases expand to more "
        f"than {MAX_VALUES:,} values. Simplify it."
    )


def _refuse_deep_nesting(path: Path, text: str) -> None:
    """Size the document from its events, before anything recurses into it or expands an alias."""
    anchored: dict[str | None, int] = {}
    open_since: list[tuple[str | None, int]] = []
    values = 0
    for event in yaml.parse(text, Loader=LOADER):
        values += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_since.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_since.pop()
            anchored[anchor] = values - start
        if len(open_since) > MAX_DEPTH or values > MAX_VALUES:
            raise _too_large(path)


def _convert(node: yaml.Node, location: Location, document: Document) -> Any:
    if len(location) > MAX_DEPTH:
        raise _too_large(document.path)
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else Unquoted(node.value)
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            document.lines[*location, index] = item.start_mark.line + 1
        return [_convert(item, (*location, i), document) for i, item in enumerate(node.value)]
    mapping: dict[str, Any] = {}
    for key_node, item in node.value:
        key = str(key_node.value)
        document.lines[*location, key] = key_node.start_mark.line + 1
        if key in mapping:
            raise StudyError(document.problem((*location, key), "this key stands twice. Keep one."))
        mapping[key] = _convert(item, (*location, key), document)
    inherited = mapping.pop("<<", [])
    for parent in inherited if isinstance(inherited, list) else [inherited]:
        if isinstance(parent, dict):
            mapping = parent | mapping
    return mapping
