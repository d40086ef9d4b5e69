"""The store's folder, its format, and what stays beside it on one machine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rubricate.errors import StudyError
from rubricate.files import write_text
from rubricate.store.journal import Record, Writer, read_all, write_whole

FORMAT = "1"
HOUSEKEEPING = {
    ".gitattributes": "* -text\nnotes.jsonl merge=union\n",
    ".gitignore": ".*.part\n",
    "FORMAT": f"{FORMAT}\n",
}


class Store:
    """Reading a store writes nothing; its folder is made by the first record."""

    def __init__(self, root: Path) -> None:
        self.path = root / "store"
        self._private = root / ".rubricate"
        marker = self.path / "FORMAT"
        if marker.exists() and (found := marker.read_bytes().strip()) != FORMAT.encode():
            raise StudyError(
                f"{marker}: this store has format {found.decode(errors='replace')}, and this "
                f"rubricate reads format {FORMAT}. Upgrade rubricate."
            )

    def create(self) -> None:
        for name, text in HOUSEKEEPING.items():
            if not (self.path / name).exists():
                write_text(self.path / name, text)

    def read(self, topic: str, kind: type[Record]) -> list[Record]:
        return read_all(self.path / topic, kind)

    def add(self, topic: str, *records: Any) -> None:
        self.create()
        write_whole(self.path / topic, records)

    def writer(self, topic: str) -> Writer:
        self.create()
        return Writer(self.path / topic)

    def private_path(self, name: str) -> Path:
        """A place for approvals, locks and scratch files, which never leave this folder."""
        return self._private / name

    def create_private(self) -> None:
        if not (self._private / ".gitignore").exists():
            write_text(self._private / ".gitignore", "*\n")

    def private(self, name: str) -> Path:
        """A `private_path` that is ready to be written."""
        self.create_private()
        path = self.private_path(name)
        path.parent.mkdir(exist_ok=True)
        return path

    @contextmanager
    def lock(self, name: str, when_taken: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Hold a lock that dies with its process, waiting for it unless `when_taken` raises."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.private(f"locks/{name}"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            when_taken()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
