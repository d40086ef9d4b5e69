"""How a study stands: rows, batches, money, failed calls, protocol versions and notes."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from rubricate.steps.freshness import finished_summary, imported_summary
from rubricate.store.batches import Submission, submissions
from rubricate.store.money import Accounts, Charge
from rubricate.store.notes import read_notes
from rubricate.store.protocols import versions
from rubricate.store.store import Store
from rubricate.study.model import Run, Study

WARN_DAYS = 7
DAY = 24 * 3600


def study_status(
    study: Study,
    runs: list[Run],
    refresh: bool = True,
    imported: Sequence[str] = (),
    drafts: Path | None = None,
) -> dict[str, Any]:
    """`refresh` asks the providers about open batches, and collects those that have ended."""
    store = Store(study.root)
    standings = {run.name: _finished(study, run) for run in runs}
    latest: dict[str, Submission] = {}
    if unfinished := [run for run in runs if not standings[run.name]]:
        from rubricate.steps.acts.standing import standings_of

        standings |= standings_of(study, unfinished, refresh, latest, drafts)
    batches = [latest.get(one.token, one) for one in submissions(store)]
    charges = Accounts(store).charges()
    names = {name for run in runs for name in (run.name, run.name.partition("/")[0])}
    names |= {*imported}
    whole = bool(runs) and len(runs) == len(study.runs)
    standings |= _imported(study, imported)
    return {
        "runs": [
            {"run": name}
            | _counts(**standing)
            | _money([charge for charge in charges if charge.run == name])
            | {"batches": [_batch(one) for one in batches if one.run == name]}
            for name, standing in standings.items()
        ],
        "other_open_batches": [
            _batch(one) | {"run": one.run}
            for one in batches
            if one.is_open and one.run not in study.runs
        ],
        "money": _money(charges) | {"budget_usd": study.config.budget.cap},
        "protocols": [
            {
                "protocol": version.name,
                "version": version.fingerprint,
                "first_asked": _day(version.at),
            }
            for version in versions(store)
        ],
        "notes": [msgspec.to_builtins(n) for n in read_notes(store) if whole or n.run in names],
    }


def _day(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


def _money(charges: list[Charge]) -> dict[str, Any]:
    return {
        "spent_usd": sum(charge.usd for charge in charges if charge.settled),
        "reserved_usd": sum(charge.usd for charge in charges if not charge.settled),
    }


def _batch(batch: Submission) -> dict[str, Any]:
    facts = {
        "segment": batch.segment,
        "id": batch.id,
        "state": batch.state or "being submitted",
        "open": batch.is_open,
        "requests": batch.requests,
        "counts": batch.counts,
        "message": batch.message,
    }
    if batch.is_open and batch.kept_until:
        facts["kept_until"] = _day(batch.kept_until)
        if batch.kept_until - time.time() < WARN_DAYS * DAY:
            facts["warning"] = (
                f"the provider may delete these results on {_day(batch.kept_until)[:10]}. "
                "Run snakemake before then to collect them."
            )
    return facts


def _counts(statuses: dict[str, int], state: str, **details: Any) -> dict[str, Any]:
    rows = sum(statuses.values())
    done, blank, pending = (statuses.get(name, 0) for name in ("ok", "blank", "pending"))
    return {
        "state": state,
        "rows": rows,
        "done": done,
        "failed": rows - done - blank - pending,
        "blank": blank,
        "pending": pending,
        "statuses": statuses,
        "segments": [],
        "failed_calls": [],
        "problems": [],
    } | details


def _imported(study: Study, names: Sequence[str]) -> dict[str, dict[str, Any]]:
    runs = {name: study.imported[name] for name in names}
    summaries = {name: imported_summary(study, run) for name, run in runs.items()}
    if not all(summaries.values()):
        from rubricate.results.imported import read_imported
        from rubricate.study.rows import read_rows

        rows = read_rows(study)
        summaries = {name: read_imported(study, rows, run).summary for name, run in runs.items()}
    return {
        name: {"statuses": summary["statuses"], "state": "labels made elsewhere"}
        for name, summary in summaries.items()
    }


def _finished(study: Study, run: Run) -> dict[str, Any]:
    summary = finished_summary(study, run)
    return summary and {"statuses": summary["statuses"], "state": "finished"}
