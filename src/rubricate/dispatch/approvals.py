"""Approvals: each covers a set of answers and a sum, and stays with the folder that gave it."""

from pathlib import Path

import msgspec
import numpy as np

from rubricate.dispatch.plan import Plan
from rubricate.files import replacing
from rubricate.protocol.definition import digest
from rubricate.store.store import Store


class Approval(msgspec.Struct):
    id: str
    """Runs that were approved together share an id, and its sum."""
    usd: float
    terms: str
    rows: list[str]
    """For each replicate, the hashes of its rows, joined by spaces."""


def approval_path(store: Store, run: str) -> Path:
    return store.private_path(f"approvals/{digest(run.encode())}.json")


def edition(path: Path) -> tuple[int, ...]:
    """Changes when the approval is given again or withdrawn, and is quick to look at."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _terms(plan: Plan) -> str:
    outline = plan.outline
    return f"{outline.fingerprint} {outline.draw} {outline.execution} {outline.max_output_tokens}"


def give(store: Store, plan: Plan, keys: np.ndarray, approval_id: str, usd: float) -> None:
    rows = [" ".join(hashes) for hashes in plan.rows_by_replicate(keys)]
    store.create_private()
    with replacing(approval_path(store, plan.outline.run)) as scratch:
        scratch.write_bytes(msgspec.json.encode(Approval(approval_id, usd, _terms(plan), rows)))


def withdraw(store: Store, run: str) -> None:
    approval_path(store, run).unlink(missing_ok=True)


def standing(store: Store, plan: Plan) -> tuple[Approval | None, np.ndarray]:
    """The run's approval, unless its terms have changed since, and the keys that it covers."""
    try:
        path = approval_path(store, plan.outline.run)
        approval = msgspec.json.decode(path.read_bytes(), type=Approval)
    except (FileNotFoundError, msgspec.DecodeError):
        return None, plan.holding([])
    if approval.terms != _terms(plan):
        return None, plan.holding([])
    return msgspec.structs.replace(approval, rows=[]), plan.holding(map(str.split, approval.rows))
