"""What `status` and `approve` would say. These functions run in a process of their own."""

import atexit
import shutil
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from rubricate.dispatch import approvals
from rubricate.errors import StudyError
from rubricate.protocol.definition import digest
from rubricate.reports.review import first_prompt
from rubricate.steps.acts.offer import Item, Offer
from rubricate.steps.acts.status import study_status
from rubricate.steps.check import current_plans
from rubricate.steps.guard import seal
from rubricate.store.looks import is_edited
from rubricate.store.store import Store
from rubricate.study.load import load_study


@cache
def _drafts() -> Path:
    """Planning a million rows takes a while, so it is done once for all that the page asks."""
    folder = mkdtemp(prefix="rubricate-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def status(configfile: Path | None) -> dict[str, Any]:
    study = load_study(configfile)
    runs = list(study.runs.values())
    paid = [run.name for run in runs if not run.protocol.provider.is_free(run.execution)]
    return study_status(study, runs, refresh=False, drafts=_drafts()) | {"paid": paid}


def _mark(offer: Offer) -> str:
    """Changes with anything that an approval would cover, and with its price."""
    bought = [(item.asker.plan.outline.signature, item.lines()) for item in offer.paid]
    return digest(repr(bought).encode())


def _is_approved(store: Store, item: Item) -> bool:
    return not (item.covered & ~approvals.standing(store, item.asker.plan)[1]).any()


def review(configfile: Path | None) -> dict[str, Any]:
    study = load_study(configfile)
    runs, store = list(study.runs.values()), Store(study.root)
    with current_plans(study, runs, drafts=_drafts()) as plans:
        offer = Offer(study, runs, plans)
        offer.refuse_unknown_prices()
        return {
            "left": [
                {
                    "run": item.asker.run.name,
                    "lines": [line.strip() for line in item.lines()],
                    "is_paid": item.is_paid,
                    "needs_approval": item.is_paid and not _is_approved(store, item),
                    "prompt": first_prompt(item.asker.plan),
                }
                for item in offer.items
                if item.covered.any()
            ],
            "edited": [
                run.source_name
                for run in study.validated
                if is_edited(store, run.source_name, seal(study, run))
            ],
        }


def approve(
    configfile: Path | None, names: list[str], max_usd: float | None, seen: str | None
) -> dict[str, Any]:
    """Without the mark of terms that were `seen`, it only states them."""
    study = load_study(configfile)
    runs = study.find_runs(names)
    with current_plans(study, runs, drafts=_drafts()) as plans:
        offer = Offer(study, runs, plans)
        offer.refuse_unknown_prices()
        if not offer.paid:
            raise StudyError("Nothing needs approval.")
        mark = _mark(offer)
        if seen == mark:
            offer.approve(max_usd)
        elif seen is not None:
            raise StudyError("The study has changed since you read these terms. Read them again.")
        # The page's review may be older than an edit of the config.
        bought = [line.strip() for item in offer.paid for line in item.lines()]
        return {"terms": [*bought, *offer.terms(max_usd)], "mark": mark}
