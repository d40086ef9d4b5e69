"""One row's request and the cost of all rows, from plans of a few of them."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow.compute as pc

from rubricate.dispatch.planning import make_plan
from rubricate.dispatch.quote import quote
from rubricate.errors import Problems, StudyError
from rubricate.protocol.define import define
from rubricate.protocol.examples import shown_rows
from rubricate.providers.prices import prices_for
from rubricate.providers.registry import wire_for
from rubricate.reports.review import describe_prices, first_prompt
from rubricate.store.splits import load_gold
from rubricate.store.store import Store
from rubricate.study.model import Protocol, Run, Study
from rubricate.study.provider import Execution
from rubricate.ui.workspace import HeldRows

ROWS_PRICED = 500


def _position(rows: HeldRows, wanted: str) -> int:
    """`wanted` is an id, or else a row's number."""
    position = pc.index(rows.ids, wanted).as_py()
    if position < 0 and wanted.isdecimal() and 1 <= int(wanted[:20]) <= len(rows.ids):
        return int(wanted) - 1
    if position < 0:
        raise StudyError(f'No row has the id or number "{wanted}".')
    return position


def preview(
    study: Study, rows: HeldRows, protocol: Protocol, wanted: str | int, problems: Problems
) -> dict[str, Any]:
    """Adds to `problems` what would stop a run, but not this preview."""
    definition, position = define(study, protocol), 0
    with problems.gather():
        position = wanted % len(rows.ids) if isinstance(wanted, int) else _position(rows, wanted)
    if study.config.gold:
        with problems.gather():
            shown_rows(study, load_gold(study, rows), protocol, definition)
    size, filled = definition.rows_per_request, rows.filled
    start = np.searchsorted(filled, position)
    pack = filled[start : start + size] if position in filled[start : start + 1] else filled[:0]
    spread = filled[:: max(1, len(filled) // max(ROWS_PRICED, 20 * size))]
    modes: list[Execution] = ["sync", "batch"] if protocol.provider.has_batches else ["sync"]
    runs = [Run("preview", protocol, study.results, mode) for mode in modes]
    with TemporaryDirectory(dir=Store(study.root).private("preview").parent) as scratch:
        plans = []
        for name, positions in ("row", pack), ("spread", spread):
            selected = np.zeros(len(rows.ids), bool)
            selected[positions] = True
            folder = Path(scratch, name)
            plans.append(make_plan(study, runs[0], definition, rows, selected, folder, ""))
        one, many = plans
        scale = len(filled) / max(1, len(spread))
        shown = {"prompt": first_prompt(one), "body": "", "tokens": 0}
        if keys := next(one.packs(range(one.outline.keys)), None):
            request, shown["tokens"], _ = one.request(keys)
            requests = round(many.outline.requests * scale)
            wire = wire_for(definition, protocol.provider, study.folder, requests)
            line = json.loads(wire.preview(request, "request")[0])
            shown["body"] = json.dumps(line, indent=2, ensure_ascii=False)
        costs = []
        for run in runs:
            prices = prices_for(protocol.provider, run.execution, definition.options)
            usd = quote(many, np.ones(many.outline.keys, bool), prices).expected_usd
            note = describe_prices(run, prices)
            costs.append({"mode": run.execution, "usd": usd and usd * scale, "prices": note})
    row = {"position": position, "id": rows.ids[position].as_py(), "rows": len(rows.ids)}
    return shown | row | {"costs": costs, "packed": size > 1}
