"""Stored replies to a table with a line for each key of each call."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubricate.dispatch.tally import Tally
from rubricate.protocol.replies import Failure
from rubricate.results.columns import storage
from rubricate.store.answers import Entry

# Money is split and summed in whole picodollars, so that row costs add up exactly.
PICO = 10**12
CHUNK_LINES = 20_000
FACTS = {
    "key": pa.int64(),
    "position": pa.int32(),
    "valid": pa.bool_(),
    "call": pa.int64(),
    "rows": pa.int32(),
    "at": pa.float64(),
    "pico": pa.int64(),
    "input": pa.int64(),
    "output": pa.int64(),
    "total": pa.int64(),
    "malformed": pa.bool_(),
    "model": pa.string(),
    "batch": pa.string(),
    "limit": pa.int64(),
}


@dataclass
class Replies:
    facts: pa.Table
    answers: pa.Table
    """The answer fields of each line of `facts`."""
    keys: int

    def _numbers(self, name: str) -> np.ndarray:
        return self.facts[name].fill_null(0).to_numpy()

    def _earliest(self, lines: np.ndarray) -> np.ndarray:
        """For each key, the earliest of these lines, or -1."""
        lines = lines[np.argsort(self._numbers("at")[lines], kind="stable")]
        keys, first = np.unique(self._numbers("key")[lines], return_index=True)
        found = np.full(self.keys, -1)
        found[keys] = lines[first]
        return found

    def winners(self) -> np.ndarray:
        return self._earliest(np.flatnonzero(self.facts["valid"].to_numpy()))

    def _shares(self, name: str) -> np.ndarray:
        """Each line's part of its call's count."""
        whole, rest = np.divmod(self._numbers(name), self._numbers("rows"))
        return whole + (self._numbers("position") < rest)

    def key_costs(self) -> np.ndarray:
        """In picodollars, failed attempts included."""
        costs = np.zeros(self.keys, np.int64)
        np.add.at(costs, self._numbers("key"), self._shares("pico"))
        return costs

    def usage(self) -> dict[str, Any]:
        calls = self.facts.take(np.unique(self._numbers("call"), return_index=True)[1])
        first_asked = self._earliest(np.arange(len(self.facts)))
        first_calls = np.unique(self._numbers("call")[first_asked[first_asked >= 0]])
        last = pc.max(calls["at"]).as_py()
        tokens = {
            f"{name}_tokens": int(self._shares(name).sum())
            if calls[name].null_count < len(calls)
            else None
            for name in ("input", "output", "total")
        }
        return {
            "calls": len(calls),
            "retries": len(calls) - len(first_calls),
            "calls_tokens_unknown": calls["total"].null_count,
            "calls_tokens_malformed": pc.sum(calls["malformed"], min_count=0).as_py(),
            "calls_cost_unknown": calls["pico"].null_count,
            **tokens,
            "actual_usage_cost_usd": int(self._shares("pico").sum()) / PICO,
            "models_returned": sorted(pc.unique(calls["model"]).drop_null().to_pylist()),
            "first_answered_at": _moment(pc.min(calls["at"]).as_py()),
            "answered_at": _moment(last),
        }


def _moment(at: float | None) -> str | None:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds") if at else None


def read_replies(tally: Tally, entries: Iterable[Entry]) -> Replies:
    schema, outline = tally.plan.definition.schema, tally.plan.outline
    fields = {f: storage(schema["properties"][f.name], schema) for f in outline.fields}
    facts: list[pa.RecordBatch] = []
    answers: list[pa.RecordBatch] = []
    lines: list[tuple[Any, ...]] = []
    given: list[dict[str, Any]] = []

    def flush() -> None:
        columns = zip(*lines, strict=True) if lines else [()] * len(FACTS)
        facts.append(pa.record_batch([*map(pa.array, columns, FACTS.values())], list(FACTS)))
        typed = {
            field.column: pa.array([convert(answer.get(field.name)) for answer in given], kind)
            for field, (kind, convert) in fields.items()
        }
        answers.append(pa.record_batch(typed))
        lines.clear()
        given.clear()

    for call, entry in enumerate(entries):
        reply, outcomes = tally.add(entry)
        if reply is None:
            continue
        usage, pico = reply.usage, None if entry.usd is None else round(entry.usd * PICO)
        tokens = (usage.input, usage.output, usage.total, usage.malformed)
        shared = (
            call,
            len(outcomes),
            entry.at,
            pico,
            *tokens,
            reply.model,
            entry.batch,
            entry.limit,
        )
        for position, (key, outcome) in enumerate(outcomes):
            if key is not None:
                lines.append((key, position, type(outcome) is not Failure, *shared))
                given.append({} if isinstance(outcome, Failure) else outcome)
        if len(lines) >= CHUNK_LINES:
            flush()
    flush()
    tables = (pa.Table.from_batches(batches).combine_chunks() for batches in (facts, answers))
    return Replies(*tables, outline.keys)  # type: ignore[call-arg]
