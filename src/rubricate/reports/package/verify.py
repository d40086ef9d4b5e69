"""Checking a package or a study against its hashes. Files are only read, and nothing is run."""

import csv
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from rubricate.errors import StudyError
from rubricate.files import read_json, sha256_of
from rubricate.reports.checksums import RESULT_SUMS, SUMS, read_sums
from rubricate.store.journal import Reader
from rubricate.store.reliance import expected_lines
from rubricate.store.store import Store

DEPOSITED, REBUILT, SCRIPT = "deposited", "rebuilt.json", "reproduce.sh"
# What running the package, or keeping it in git, leaves at its top.
WORKING = {"rebuilt", "results", "logs", ".venv", ".snakemake", ".rubricate", ".git"}


def is_package(folder: Path) -> bool:
    return (folder / SUMS).exists() or (folder / DEPOSITED / REBUILT).exists()


def packaged_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        if Path(parent) == folder:
            folders[:] = [name for name in folders if name not in WORKING]
            names = [name for name in names if name != SUMS]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        yield from (Path(parent, name) for name in (*names, *links) if name != ".DS_Store")


def package_problems(folder: Path) -> list[str]:
    if not (folder / SUMS).is_file():
        return [f"missing: {SUMS}"]
    present = {path.relative_to(folder).as_posix() for path in packaged_files(folder)}
    sums = read_sums(folder / SUMS)
    added = [f"added: {name}" for name in sorted(present - sums.keys())]
    return [*_differences(folder, sums, present), *added]


def _differences(folder: Path, sums: dict[str, str], present: set[str]) -> Iterator[str]:
    for name, checksum in sums.items():
        if name not in present:
            yield f"missing: {name}"
        elif not (folder / name).is_file() or sha256_of(folder / name) != checksum:
            yield f"changed: {name}"


def store_problems(folder: Path) -> list[str]:
    """Lines that fail their CRC, and files that have lost replies which a run relied on."""
    store, problems = Store(folder), []
    readers = {path.parent: Reader(path.parent) for path in store.path.glob("*/**/*.jsonl")}
    for _, reader in sorted(readers.items()):
        for _ in reader.new_lines():
            pass
        problems += [f"changed: {os.path.relpath(place, folder)}" for place in reader.damage]
    if problems:
        return problems
    for fingerprint, files in expected_lines(store).items():
        place = store.path / "answers" / fingerprint
        for name, lines in files.items():
            if readers.get(place, Reader(place)).intact_lines(name) < lines:
                state = "changed" if (place / name).exists() else "missing"
                problems.append(f"{state}: {(place / name).relative_to(folder)}")
    return problems


def results_problems(folder: Path) -> list[str]:
    """The tables, against their hashes from when the report was last built."""
    if not (folder / "results" / RESULT_SUMS).exists():
        return []
    sums = {f"results/{n}": h for n, h in read_sums(folder / "results" / RESULT_SUMS).items()}
    return [*_differences(folder, sums, {name for name in sums if (folder / name).exists()})]


def rebuilt_problems(folder: Path, results: Path) -> tuple[int, list[str]]:
    """The number of tables that the package rebuilds, and those that came out otherwise."""
    if not results.is_dir():
        raise StudyError(f"{results} is no folder. Name the results of a rebuild.")
    tables, problems = read_json(folder / DEPOSITED / REBUILT), []
    for name, columns in tables.items():
        ours, theirs = results / name, folder / DEPOSITED / name
        if not ours.is_file():
            problems.append(f"not rebuilt: {name}")
        elif _content(ours, columns) != _content(theirs, columns):
            problems.append(f"differs: {name}")
    return len(tables), problems


def _content(path: Path, columns: list[str] | None) -> object:
    if columns is None:
        return sha256_of(path)
    csv.field_size_limit(sys.maxsize)
    with path.open(newline="", encoding="utf-8") as file:
        # A column that only a withheld field filled is not rebuilt at all.
        return [[row.get(name, "") for name in columns] for row in csv.DictReader(file)]
