"""Folders of append-only files, safe on a network file system and in a git merge.

Each file has a random name and one writer, and is never reopened. Each line is a JSON object
that starts with the CRC-32 of the rest of the line.
"""

import os
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from io import FileIO
from pathlib import Path
from typing import Any, Self, TypeVar
from zlib import crc32

import msgspec

from rubricate.errors import StudyError

HEAD = b'{"crc":"%08x",'
HEAD_BYTES = len(HEAD % 0)
# Git hosts refuse files of 100 MB.
MAX_FILE_BYTES = 50_000_000

Record = TypeVar("Record")

_encode = msgspec.json.Encoder().encode


def seal(record: Any) -> bytes:
    rest = _encode(record)[1:]
    return HEAD % crc32(rest) + rest + b"\n"


def is_intact(line: bytes) -> bool:
    return line.startswith(HEAD % crc32(line[HEAD_BYTES:].rstrip(b"\r\n")))


def new_name() -> str:
    return f"{secrets.token_hex(16)}.jsonl"


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.jsonl"))


class Writer:
    """Appends to new files of a folder. A line is with the system by the time `write` returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.written: dict[str, tuple[int, int]] = {}
        """The bytes and lines of each finished file."""
        self._open()

    def _open(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path = self.folder / new_name()
        self._file = FileIO(self.path, "x")
        self._bytes = self._lines = 0

    def write(self, line: bytes) -> int:
        """Returns where the line starts in the current file."""
        if self._bytes > MAX_FILE_BYTES:
            self.start_new_file()
        rest = line
        while rest:
            rest = rest[self._file.write(rest) :]
        self._bytes += len(line)
        self._lines += 1
        return self._bytes - len(line)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def start_new_file(self) -> None:
        self.close()
        self._open()

    def close(self) -> None:
        if self._file.closed:
            return
        with self._file:
            self.sync()
        if self._lines:
            self.written[self.path.name] = (self._bytes, self._lines)
        else:
            self.path.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def write_whole(folder: Path, records: Iterable[Any], draft: str | None = None) -> None:
    """Add one file, which appears complete or not at all. A `draft` left by a kill is reused."""
    folder.mkdir(parents=True, exist_ok=True)
    name = new_name()
    scratch = folder / f".{draft or name}.part"
    try:
        with scratch.open("wb") as file:
            file.writelines(map(seal, records))
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(folder / name)
    finally:
        scratch.unlink(missing_ok=True)


class Reader:
    """Reads a folder, and on each later call whatever has been added since."""

    def __init__(self, folder: Path, seen: dict[str, tuple[int, int]] | None = None) -> None:
        self.folder = folder
        self.seen = dict(seen or {})
        """The bytes and lines read of each file."""
        self.offset = 0
        """Where the line that was given last starts in its file."""
        self.damage: list[str] = []
        self.damaged_lines: Counter[str] = Counter()

    def new_lines(self) -> Iterator[tuple[str, bytes]]:
        """Each intact line, with its file's name."""
        for path in files_in(self.folder):
            name = path.name
            offset, number = self.seen.get(name, (0, 0))
            if path.stat().st_size <= offset:
                continue
            with path.open("rb", buffering=1 << 20) as file:
                file.seek(offset)
                for line in file:
                    if is_intact(line):
                        self.offset = offset
                        yield name, line
                    elif not line.endswith(b"\n"):
                        break  # Torn by a kill, or still being written.
                    else:
                        self.damage += [f"{path}, line {number + 1}"] if line.strip() else []
                        self.damaged_lines[name] += 1
                    offset += len(line)
                    number += 1
            self.seen[name] = (offset, number)

    def intact_lines(self, name: str) -> int:
        return self.seen.get(name, (0, 0))[1] - self.damaged_lines[name]

    def new_records(self, kind: type[Record]) -> list[Record]:
        """For records that nothing could make up for, so that damage is an error."""
        records = [msgspec.json.decode(line, type=kind) for _, line in self.new_lines()]
        if self.damage:
            remedy = "this line is damaged. Restore the file from git or a backup."
            raise StudyError(*(f"{place}: {remedy}" for place in self.damage))
        return records


def lines_at(path: Path, offsets: Iterable[int]) -> Iterator[bytes]:
    with path.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            yield file.readline()


def read_all(folder: Path, kind: type[Record]) -> list[Record]:
    return Reader(folder).new_records(kind)
