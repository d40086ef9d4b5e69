"""Which replies a finished run rested on, so that none is lost and bought again unnoticed.

The record is kept twice: in `store/finished/`, and beside the results, which outlive a store that
has been lost as a whole.
"""

import time
from pathlib import Path
from shlex import quote

import msgspec

from rubricate.errors import StudyError, listed
from rubricate.files import write_text
from rubricate.store.journal import Reader, files_in
from rubricate.store.store import Store
from rubricate.study.model import Run


class Reliance(msgspec.Struct):
    fingerprint: str
    at: float
    lines: dict[str, int]
    """The number of intact lines in each file."""
    accepts_loss: bool = False
    """These counts replace those of earlier records."""


def _beside_results(run: Run) -> Path:
    return run.folder / "run_reports" / ".reliance.json"


def record(store: Store, run: Run, fingerprint: str, lines: dict[str, int], bought: bool) -> None:
    """A run that is only rebuilt leaves the store as it is."""
    reliance = Reliance(fingerprint, time.time(), lines)
    write_text(_beside_results(run), msgspec.json.encode(reliance).decode())
    known = expected_lines(store).get(fingerprint, {})
    # `status` and `cancel` collect batches too, and a kill may come after the last reply.
    paid = bought or files_in(store.path / "money")
    if paid and any(count > known.get(name, 0) for name, count in lines.items()):
        store.add("finished", reliance)


def expected_lines(store: Store, *more: Reliance) -> dict[str, dict[str, int]]:
    """For each fingerprint, the intact lines that each of its files must have."""
    expected: dict[str, dict[str, int]] = {}
    for reliance in sorted([*store.read("finished", Reliance), *more], key=lambda one: one.at):
        files = expected.setdefault(reliance.fingerprint, {})
        for name, lines in reliance.lines.items():
            files[name] = max(0 if reliance.accepts_loss else files.get(name, 0), lines)
    return expected


def vanished(store: Store, run: Run, reader: Reader, fingerprint: str) -> list[str]:
    """The files that have fewer intact lines than they had. `reader` has read them all."""
    path = _beside_results(run)
    beside = [msgspec.json.decode(path.read_bytes(), type=Reliance)] if path.exists() else []
    expected = expected_lines(store, *beside).get(fingerprint, {})
    return [name for name, lines in expected.items() if reader.intact_lines(name) < lines]


def refuse_if_vanished(store: Store, run: Run, reader: Reader, fingerprint: str) -> None:
    if names := vanished(store, run, reader, fingerprint):
        places = reader.damage or [str(reader.folder / name) for name in names]
        raise StudyError(
            f"{run.name}: replies that a finished run relied on have vanished from the store or "
            f"are damaged ({listed(places)}). Nothing was asked again. Restore them from git or a "
            f"backup, or accept the loss with: rubricate retry {quote(run.name.partition('/')[0])}"
        )


def accept_loss(store: Store, run: Run, reader: Reader, fingerprint: str) -> bool:
    names = vanished(store, run, reader, fingerprint)
    if names:
        lines = {name: reader.intact_lines(name) for name in names}
        store.add("finished", Reliance(fingerprint, time.time(), lines, accepts_loss=True))
    return bool(names)
