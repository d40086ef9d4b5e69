"""The names and types of a run's columns."""

from collections.abc import Callable
from typing import Any

import msgspec
import pyarrow as pa

from rubricate.study.config import Config
from rubricate.study.schema import AnswerField, Schema, branches, json_type
from rubricate.study.screen import ID, POSITION

Convert = Callable[[Any], Any]

SCALARS: dict[str | None, tuple[pa.DataType, Convert]] = {
    "string": (pa.string(), str),
    "boolean": (pa.bool_(), bool),
    "integer": (pa.int64(), int),
    "number": (pa.float64(), float),
}
NOT_VOTED = ("text", "nested")


def _as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _nullable(convert: Convert) -> Convert:
    return lambda value: None if value is None else convert(value)


def storage(node: Any, root: Schema, inside: tuple[int, ...] = ()) -> tuple[pa.DataType, Convert]:
    """The Arrow type of a schema's values (JSON text if none is exact), and how to fit one."""
    kind, options = json_type(node, root), branches(node, root)
    if kind in SCALARS:
        return SCALARS[kind][0], _nullable(SCALARS[kind][1])
    if len(options) == 1 and id(only := options[0]) not in inside:
        inside = (*inside, id(only))
        if kind == "array" and "items" in only and "prefixItems" not in only:
            item_type, convert = storage(only["items"], root, inside)
            return pa.list_(item_type), _nullable(lambda items: [*map(convert, items)])
        if kind == "object" and only.get("properties"):
            parts = {name: storage(part, root, inside) for name, part in only["properties"].items()}
            return (
                pa.struct({name: part[0] for name, part in parts.items()}),
                _nullable(lambda value: {k: part[1](value.get(k)) for k, part in parts.items()}),
            )
    return pa.string(), _nullable(_as_json)


class Layout:
    """Where names clash, an answer keeps its own, and an input column or ours gets a suffix."""

    def __init__(self, fields: list[AnswerField], replicates: int, config: Config) -> None:
        self.fields = fields
        self._taken = {ID, "status", *(field.column for field in self.fields)}
        self.shares = {
            field.column: self._claim(f"{field.column}_share", "_run")
            for field in self.fields
            if replicates > 1 and field.level not in NOT_VOTED
        }
        table = config.input
        kept = [*table.columns_preserved, *([table.attachment.column] if table.attachment else [])]
        pairs = dict.fromkeys([*table.fields_sent.items(), *zip(kept, kept, strict=True)])
        self.inputs = {
            self._claim(name, "_input"): column
            for name, column in pairs
            if config.output.include_input_columns and name not in (ID, POSITION)
        }
        """The column of the input behind each of ours."""
        self.may_truncate = any(
            limit.overflow == "truncate" for limit in table.field_limits.values()
        )
        self._own: dict[str, str] = {}

    def _claim(self, name: str, suffix: str) -> str:
        while name in self._taken:
            name += suffix
        self._taken.add(name)
        return name

    def own(self, name: str) -> str:
        """The name of one of rubricate's own columns."""
        if name not in self._own:
            self._own[name] = self._claim(name, "_run")
        return self._own[name]

    def input_columns(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        return {name: rows[column] for name, column in self.inputs.items()}
