"""Settling the rows on which coders differ. No model's label and no split is shown."""

from dataclasses import asdict
from typing import Any

import numpy as np

from rubricate.study.gold_tables import ADJUDICATED
from rubricate.ui import code
from rubricate.ui.coding_table import CodingTable, Entry
from rubricate.ui.questions import spelled
from rubricate.ui.queues import current_gold
from rubricate.ui.views import Visit, get, post


@get("/adjudicate")
def page(visit: Visit) -> str:
    return code.desk(visit, visit.workspace.study(), "adjudicate", {})


@get("/adjudicate/queue")
def queue(visit: Visit) -> dict[str, Any]:
    study = visit.workspace.study()
    if not study.config.gold:
        return {"rows": []}
    gold, table = current_gold(visit.workspace, study), CodingTable(visit.workspace, study)
    final = table.entries(ADJUDICATED)
    rows: dict[str, dict[str, Any]] = {}
    notes: dict[str, dict[str, Entry]] = {}
    for field in (name for name in gold.fields if name in table.questions):
        disputed = gold.where(np.not_equal(gold.settled_by(field), ""))
        labels = {coder: spelled(column) for coder, column in disputed.coders(field).items()}
        how = disputed.settled_by(field)
        for at, id_ in enumerate(disputed.ids.to_pylist()):
            own = final.get(id_)
            # A final label in another table is that table's to change.
            if how[at] == "adjudication" and not (own and own.answers[field] is not None):
                continue
            row = rows.setdefault(id_, {"id": id_, "votes": {}, "notes": {}})
            row |= asdict(own) if own else {}
            row["votes"][field] = {c: v[at] for c, v in labels.items() if v[at] is not None}
            for coder in row["votes"][field]:
                if coder not in notes:
                    notes[coder] = table.entries(coder)
                if (entry := notes[coder].get(id_)) and entry.note:
                    row["notes"][coder] = entry.note
    return {"rows": list(rows.values())}


@post("/adjudicate/answer")
def answer(visit: Visit) -> dict[str, Any]:
    return code.save(visit, ADJUDICATED)
