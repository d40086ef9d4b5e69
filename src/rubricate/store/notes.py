"""`store/notes.jsonl`: the researcher's log, which may also be edited by hand."""

import getpass
from datetime import UTC, datetime

import msgspec

from rubricate.errors import StudyError
from rubricate.store.store import Store
from rubricate.study.text import read_text


class Note(msgspec.Struct, kw_only=True):
    timestamp: str = ""
    author: str = ""
    message: str
    run: str = ""


def add_note(store: Store, run: str, message: str) -> None:
    store.create()
    now = datetime.now(UTC).isoformat(timespec="seconds")
    note = Note(timestamp=now, author=getpass.getuser(), message=message, run=run)
    path = store.path / "notes.jsonl"
    left_open = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("ab") as file:
        file.write(b"\n" * left_open + msgspec.json.encode(note) + b"\n")


def read_notes(store: Store) -> list[Note]:
    path = store.path / "notes.jsonl"
    notes = []
    for number, line in enumerate(read_text(path).split("\n") if path.exists() else [], 1):
        try:
            notes += [msgspec.json.decode(line, type=Note)] if line.strip() else []
        except msgspec.DecodeError as error:
            raise StudyError(
                f"{path}, line {number}: this is not a note ({error}). Correct or remove the line."
            ) from None
    return notes
