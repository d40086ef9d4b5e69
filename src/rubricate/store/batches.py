"""`store/batches/`: what was meant to be submitted, and what became of it."""

import time
from shlex import quote
from typing import Any, Literal

import msgspec

from rubricate.errors import StudyError
from rubricate.store.store import Store

Stage = Literal["intended", "creating", "created", "closed", "cleaned"]
STAGES: tuple[Stage, ...] = ("intended", "creating", "created", "closed", "cleaned")


class Submission(msgspec.Struct, omit_defaults=True):
    """One batch, as far as it has come. Each stage is a new record; the furthest one holds."""

    token: str
    run: str
    provider: str
    kind: str
    fingerprint: str
    draw: int
    segment: int
    requests: int
    limit: int
    approval: str
    worst_usd: float
    prices: dict[str, Any]
    intended_at: float
    stage: Stage = "intended"
    at: float = 0
    id: str | None = None
    state: str = ""
    counts: dict[str, int] = {}
    kept_until: float = 0
    message: str = ""

    @property
    def is_open(self) -> bool:
        return self.stage not in ("closed", "cleaned")


class Line(msgspec.Struct, omit_defaults=True, gc=False):
    """One request of a batch. Its `custom_id` is the batch's token and its position."""

    rows: list[str]
    replicate: int
    estimate: int
    worst_usd: float
    suspect: bool = False
    """Its row has made a call fail before, while others succeeded."""


class RowsLost(StudyError):
    pass


def submissions(store: Store) -> list[Submission]:
    records = store.read("batches", Submission)
    records.sort(key=lambda record: (STAGES.index(record.stage), record.at))
    furthest = {record.token: record for record in records}
    return sorted(furthest.values(), key=lambda record: record.intended_at)


def advance(store: Store, submission: Submission, stage: Stage, **facts: Any) -> Submission:
    record = msgspec.structs.replace(submission, stage=stage, at=time.time(), **facts)
    store.add("batches", record)
    return record


def lines_topic(token: str) -> str:
    return f"batch_rows/{token}"


def lines_of(store: Store, submission: Submission) -> list[Line]:
    lines = store.read(lines_topic(submission.token), Line)
    if len(lines) != submission.requests:
        raise RowsLost(
            f"{store.path / lines_topic(submission.token)}: the list of the rows in an open batch "
            "is missing or cut short. Nothing was asked again. Restore it from git or a backup, "
            f"or give the batch up with: rubricate cancel {quote(submission.run)}"
        )
    return lines
