"""A reply's text to checked answers, row by row."""

import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jsonschema_rs
import msgspec

from rubricate.protocol.definition import Definition
from rubricate.protocol.packing import alias
from rubricate.study.codebook import fold
from rubricate.study.schema import branches, choices

# Servers without structured output put a code fence around the JSON, or their thinking before it.
THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
SHORT_REPLY = 200
MAX_DEPTH = 50

Answer = dict[str, Any]


class Failure(msgspec.Struct, frozen=True):
    status: str
    message: str


def match_label(text: str, labels: Sequence[Any]) -> Any:
    """The label that `text` spells, spaces and then letter case aside; None unless just one."""
    texts = [label for label in labels if isinstance(label, str)]
    for form in (str, lambda label: " ".join(label.split()), fold):
        wanted = form(text)
        if len(found := [label for label in texts if form(label) == wanted]) == 1:
            return found[0]
    return None


def _unstorable(value: Any, largest: float, depth: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return isinstance(value, int | float) and abs(value) > largest
    children = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_unstorable(child, largest, depth - 1) for child in children)


class ReplyReader:
    """Checks replies against the protocol's own schema, whatever the provider was sent."""

    def __init__(self, definition: Definition) -> None:
        self.schema = definition.schema
        self.bare_label = definition.reply == "label"
        self.shows_aliases = "${records_json}" in definition.user
        self.validator = jsonschema_rs.Draft202012Validator(self.schema)
        self.largest = 2**63 - 1 if "'integer'" in repr(self.schema) else sys.float_info.max
        # Most replies of a classification are one of a few short texts.
        self._read_short = lru_cache(maxsize=4096)(self._read)

    def read(self, text: str, rows: int) -> list[Answer | Failure]:
        """An answer or a failure for each row of the request. Treat the result as read-only."""
        return self._read_short(text, rows) if len(text) < SHORT_REPLY else self._read(text, rows)

    def _read(self, text: str, rows: int) -> list[Answer | Failure]:
        text = THINKING.sub("", text).strip()
        if self.bare_label:
            return [self._label(text)]
        fenced = FENCE.fullmatch(text)
        try:
            content = msgspec.json.decode(fenced[1] if fenced else text)
        except (msgspec.MsgspecError, RecursionError, UnicodeError):
            return [Failure("invalid", "The reply is not JSON.")] * rows
        if _unstorable(content, self.largest):
            return [Failure("invalid", "The reply nests too deeply, or has a huge number.")] * rows
        items = self._items(content)
        if items is None and rows == 1:
            return [self._check(content)]
        if items is None:
            return [Failure("invalid", 'The reply has no list of "results".')] * rows
        if rows == len(items) == 1 and not (self.shows_aliases and "record_id" in items[0]):
            return [self._check(items[0])]
        by_alias: dict[str, list[Answer]] = {}
        for item in items:
            by_alias.setdefault(str(item.get("record_id")).strip().lower(), []).append(item)
        return [self._only(by_alias.get(alias(position), [])) for position in range(rows)]

    def _items(self, content: Any) -> list[Answer] | None:
        """The answers that a reply lists, if it is a list of answers."""
        items = content.get("results") if isinstance(content, dict) else content
        is_own_field = "results" in self.schema["properties"] and not self.shows_aliases
        if is_own_field or not isinstance(items, list):
            return None
        return [item for item in items if isinstance(item, dict)]

    def _only(self, items: list[Answer]) -> Answer | Failure:
        if not items:
            return Failure("missing", "The reply leaves this row out.")
        if len(items) > 1:
            return Failure("invalid", "The reply answers this row more than once.")
        return self._check(items[0])

    def _label(self, text: str) -> Answer | Failure:
        [(name, node)] = self.schema["properties"].items()
        label = match_label(text, choices(node, self.schema))
        return Failure("invalid", "The reply is not a label.") if label is None else {name: label}

    def _check(self, answer: Any) -> Answer | Failure:
        if isinstance(answer, dict):
            answer.pop("record_id", None)
        if self.validator.is_valid(answer):
            return answer
        answer = self._respelled(answer, self.schema)
        error = next(self.validator.iter_errors(answer), None)
        if error is None:
            return answer
        place = ".".join(map(str, error.instance_path))
        return Failure("invalid", f"{place + ': ' if place else ''}{error.message[:500]}")

    def _respelled(self, value: Any, node: Any) -> Any:
        """`value` with labels as the schema spells them, and no null for an optional property."""
        options = branches(node, self.schema)
        if isinstance(value, str):
            labels = [label for option in options for label in choices(option, self.schema)]
            return match_label(value, labels) or value
        if isinstance(value, list):
            items = {"anyOf": [option["items"] for option in options if "items" in option]}
            return [self._respelled(item, items) for item in value]
        if not isinstance(value, dict):
            return value
        respelled = {}
        for name, item in value.items():
            owners = [option for option in options if name in option.get("properties", {})]
            optional = owners and all(name not in owner.get("required", ()) for owner in owners)
            if item is not None or not optional:
                nodes = [owner["properties"][name] for owner in owners]
                respelled[name] = self._respelled(item, {"anyOf": nodes})
        return respelled
