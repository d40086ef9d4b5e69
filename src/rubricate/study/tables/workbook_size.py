"""Refusing a workbook that is small on disk and huge in memory, before it is loaded."""

import re
from collections.abc import Iterator
from zipfile import ZipFile, ZipInfo, is_zipfile

from rubricate.errors import StudyError
from rubricate.study.tables import limits
from rubricate.study.tables.source import Source

FILLED_CELL = re.compile(rb"""r=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*(?<!/)>""")
SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})""")
END_OF_TEXT = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")


def check_size(source: Source) -> None:
    if not is_zipfile(source.path):
        return  # the old .xls format, which is small by design, or no workbook at all
    too_large = StudyError(
        f"{source.path}: expands to more than the limit of "
        f"{limits.WORKBOOK_BYTES // limits.MB:,} MB. Save the sheet as CSV."
    )
    with ZipFile(source.path) as book:
        parts = [part for part in book.infolist() if part.filename.endswith((".xml", ".rels"))]
        size = sum(part.file_size for part in parts)
        if size > limits.WORKBOOK_BYTES:
            raise too_large
        # Text is stored once, but loaded once for each cell that shows it.
        shared = [part for part in parts if "sharedstrings" in part.filename.lower()]
        lengths = [length for part in shared for length in text_lengths(book, part)]
        for part in (part for part in parts if "worksheets/" in part.filename):
            rows, columns, loaded = 0, 0, 0
            for xml in pieces(book, part):
                if cells := FILLED_CELL.findall(xml):
                    letters, numbers = map(set, zip(*cells, strict=True))
                    rows = max(rows, *map(int, numbers))
                    columns = max(columns, *map(column_number, letters))
                uses = map(int, SHARED_TEXT.findall(xml))
                loaded += sum(lengths[at] for at in uses if at < len(lengths))
                if loaded > limits.WORKBOOK_BYTES:
                    raise too_large
                if rows * columns > limits.SHEET_CELLS:
                    raise StudyError(
                        f"{source.path}: a sheet spans {rows:,} rows and {columns:,} columns, more "
                        f"than the limit of {limits.SHEET_CELLS:,} cells. Delete any stray cell "
                        "far from the table, or save the sheet as CSV."
                    )


def pieces(book: ZipFile, part: ZipInfo) -> Iterator[bytes]:
    """A part's XML, cut after a cell or a text wherever there is one."""
    rest = b""
    with book.open(part) as file:
        while block := file.read(limits.BATCH_BYTES):
            xml = rest + block
            ends = [xml.rfind(tag) + len(tag) for tag in (b"c>", b"si>") if tag in xml]
            cut = max(ends, default=len(xml))
            yield xml[:cut]
            rest = xml[cut:]
    yield rest


def text_lengths(book: ZipFile, part: ZipInfo) -> Iterator[int]:
    carried = 0
    for xml in pieces(book, part):
        *whole, rest = END_OF_TEXT.split(xml)
        for text in whole:
            yield carried + len(text)
            carried = 0
        carried += len(rest)


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters.upper())))
