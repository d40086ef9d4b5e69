"""A folder of text files, one a row."""

import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from rubricate.errors import MOST_LISTED, Problems, StudyError
from rubricate.study.tables import limits
from rubricate.study.tables.columns import Wanted
from rubricate.study.tables.source import LINE, Source
from rubricate.study.text import decode, reading

NAMES = ["id", "file", "text"]
SYSTEM_FILES = {"thumbs.db", "desktop.ini", "icon\r"}
DOCUMENTS = (".doc", ".docx", ".odt", ".pages", ".pdf", ".xls", ".xlsx")


def header(source: Source) -> list[str]:
    return NAMES


def scan(source: Source, wanted: Wanted) -> Iterator[pa.RecordBatch]:
    positions = wanted.locate(source, NAMES)
    schema = pa.schema([*((name, pa.string()) for name in positions), (LINE, pa.int64())])
    problems = Problems()
    rows, size = [], 0
    for line, name in enumerate(file_names(source.path), 1):
        with problems.gather():
            text = text_of(source, name) if NAMES.index("text") in positions.values() else ""
            cells = [name.removesuffix(Path(name).suffix), name, text or None]
            rows.append({LINE: line} | {column: cells[at] for column, at in positions.items()})
            size += len(text) + len(name)
        if size > limits.BATCH_BYTES:
            yield pa.RecordBatch.from_pylist(rows, schema)
            rows, size = [], 0
    if (more := len(problems) - MOST_LISTED) > 0:
        problems[MOST_LISTED:] = [f"{source.path}: and {more:,} more files cannot be read."]
    problems.raise_any()
    yield pa.RecordBatch.from_pylist(rows, schema)


def file_names(folder: Path) -> list[str]:
    """The files in a folder and below it, without hidden ones, in the same order everywhere."""
    if not folder.is_dir():
        raise StudyError(f"{folder}: is not a folder. Correct the path or `format`.")
    with reading(folder):
        paths = [path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()]
    names = (
        path.as_posix()
        for path in paths
        if path.name.lower() not in SYSTEM_FILES
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    )
    try:
        # Under an ASCII locale, Python holds a name's other bytes as escapes.
        return sorted(name.encode(errors="surrogateescape").decode() for name in names)
    except UnicodeError as error:
        raise StudyError(f"{folder}: a file's name is not UTF-8 ({error}). Rename it.") from None


def text_of(source: Source, name: str) -> str:
    path = source.path / os.fsdecode(name.encode())
    if path.suffix.lower() in DOCUMENTS:
        raise StudyError(f"{path}: this is not plain text. Save it as .txt, or move it elsewhere.")
    with reading(path):
        if path.stat().st_size > limits.CELL_BYTES:
            raise StudyError(f"{path}: {limits.LONG_CELL}")
        return "".join(decode([path.read_bytes()], path, source.encoding, "csv_encoding"))
