"""How far an unfinished run has come, read from the store."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from rubricate.dispatch import approvals
from rubricate.dispatch.asker import Asker
from rubricate.dispatch.plan import ROW_UNITS
from rubricate.steps.check import current_plans
from rubricate.store.batches import Submission
from rubricate.study.model import Run, Study


def standings_of(
    study: Study, runs: list[Run], refresh: bool, latest: dict[str, Submission], drafts: Path | None
) -> dict[str, dict[str, Any]]:
    """Adds the batches that it looks at to `latest`."""
    standings = {}
    with current_plans(study, runs, drafts=drafts) as plans:
        for run in runs:
            asker = Asker(study, run, plans[run.name])
            problems = asker.refresh(seen=latest) if refresh else []
            latest |= asker.latest
            standings[run.name] = _standing(asker) | {"problems": problems}
    return standings


def _standing(asker: Asker) -> dict[str, Any]:
    to_ask, plan, tally = asker.survey(), asker.plan, asker.tally
    answered, pending = np.frombuffer(tally.answered, bool), tally.pending()
    row_units = np.load(plan.folder / ROW_UNITS)
    free = to_ask.any() and asker.prices and asker.prices.free
    unapproved = to_ask & (False if free else ~approvals.standing(asker.store, plan)[1])
    states = {
        "waiting for batches": bool(asker.open),
        "ready to ask": (to_ask & ~unapproved).any(),
        "awaiting approval": unapproved.any(),
        "ready to build": True,
    }
    masks = {"answered": answered, "in_batch": pending & ~to_ask, "unapproved": unapproved}
    return {
        "state": next(state for state, holds in states.items() if holds),
        "statuses": dict(Counter(_unit_statuses(asker, answered, pending)[row_units].tolist())),
        "segments": [
            {"segment": number, "answers": part.stop - part.start}
            | {name: int(mask[part.start : part.stop].sum()) for name, mask in masks.items()}
            for number, part in enumerate(plan.outline.segments)
        ],
        "failed_calls": _failed_calls(asker, row_units),
    }


def _unit_statuses(asker: Asker, answered: np.ndarray, pending: np.ndarray) -> np.ndarray:
    """With one more at the end, for blank rows."""
    outline = asker.plan.outline
    statuses = np.full(outline.units + 1, "blank", object)
    for key, setback in asker.tally.failed().items():
        statuses[key % outline.units] = setback.failure.status
    for status, keys in (("ok", answered), ("pending", pending)):
        statuses[:-1][keys.reshape(outline.replicates, outline.units).any(axis=0)] = status
    return statuses


def _failed_calls(asker: Asker, row_units: np.ndarray) -> list[dict[str, Any]]:
    """`unit_id` is the row's place in the run, and `protocol_id` the protocol's in the tuning."""
    plan, tuned = asker.plan, [run.name for run in asker.study.tuned]
    units, first_rows = np.unique(row_units, return_index=True)
    places = first_rows[units >= 0] + 1
    calls = [
        {
            "record_id": plan.ids[key % plan.outline.units],
            "unit_id": int(places[key % plan.outline.units]),
            "protocol_id": tuned.index(asker.run.name) + 1 if asker.run.name in tuned else None,
            "replicate": plan.replicate(key),
            "message": setback.failure.message,
        }
        for key, setback in asker.tally.failed_calls().items()
    ]
    return sorted(calls, key=lambda call: (call["unit_id"], call["replicate"]))
