"""Each valid answer with its provenance, and each failure with its reason."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rubricate.dispatch.plan import TRUNCATED
from rubricate.dispatch.tally import Tally
from rubricate.results.columns import Layout
from rubricate.results.replies import PICO, Replies
from rubricate.results.snapshot import read_columns, row_batches, row_units
from rubricate.study.model import Run
from rubricate.study.screen import ID, POSITION


class Validated:
    def __init__(self, run: Run, tally: Tally, replies: Replies, layout: Layout) -> None:
        self.run, self.tally, self.replies, self.layout = run, tally, replies, layout
        self.plan, self.outline = tally.plan, tally.plan.outline
        self.units = row_units(self.plan)
        self.costs = replies.key_costs()
        self.pays = np.zeros(len(self.units), bool)
        """Rows that share an answer leave its cost to the first of them."""
        self.pays[np.unique(self.units, return_index=True)[1]] = True

    def _keys(self, units: np.ndarray) -> np.ndarray:
        """A column for each replicate, and -1 for a blank row."""
        firsts = np.arange(self.outline.replicates) * self.outline.units
        return np.where(units[:, None] < 0, -1, units[:, None] + firsts)

    def answers(self) -> Iterator[pa.Table]:
        winners = np.append(self.replies.winners(), -1)
        hashes = pa.array(self.plan.hashes, pa.string())
        protocol, own = self.run.protocol, self.layout.own
        constants = {
            "run_id": self.run.name,
            "protocol": protocol.name,
            "fingerprint": self.outline.fingerprint,
            "draw": self.outline.draw,
            "provider": protocol.provider_name,
            "model_requested": self.plan.definition.model,
            "prompt_version": protocol.prompt.version,
        }
        for span, batch in row_batches(self.plan):
            keys = self._keys(self.units[span])
            at, replicate = np.nonzero(winners[keys] >= 0)
            keys, rows = keys[at, replicate], batch.take(at)
            facts, answers = (
                table.take(winners[keys]) for table in (self.replies.facts, self.replies.answers)
            )
            micros = (facts["at"].to_numpy() * 1e6).astype(np.int64)
            provenance = {
                **{name: pa.repeat(value, len(at)) for name, value in constants.items()},
                "model_returned": facts["model"],
                "row_hash": hashes.take(self.units[span][at]),
                "batch_id": facts["batch"],
                "answered_at": pa.array(micros, pa.timestamp("us", "UTC")),
                "max_output_tokens": facts["limit"],
                "rows_in_request": facts["rows"],
                "input_tokens_request": facts["input"],
                "output_tokens_request": facts["output"],
                "cost_usd": self.costs[keys] * self.pays[span][at] / PICO,
                "truncated_fields": rows[TRUNCATED],
            }
            yield pa.table(
                {ID: rows[ID], own(POSITION): rows[POSITION], own("replicate"): replicate + 1}
                | self.layout.input_columns(rows)
                | dict(zip(answers.column_names, answers.columns, strict=True))
                | {own(name): column for name, column in provenance.items()}
            )

    def failures(self) -> Iterator[dict[str, Any]]:
        failed = self.tally.failed()
        keys = self._keys(self.units)
        at, replicates = np.nonzero(np.isin(keys, [-1, *failed]))
        rows = read_columns(self.plan, [ID, POSITION]).take(at).to_pylist()
        for row, position, replicate in zip(rows, at.tolist(), replicates.tolist(), strict=True):
            setback = failed.get(key := int(keys[position, replicate]))
            if setback or replicate == 0:
                yield row | {
                    "replicate": replicate + 1,
                    "status": setback.failure.status if setback else "blank",
                    "message": setback.failure.message if setback else "There is nothing to send.",
                    "raw_reply": setback and setback.text,
                    "cost_usd": int(self.costs[key] * self.pays[position]) / PICO if setback else 0,
                    "run_id": self.run.name,
                }
