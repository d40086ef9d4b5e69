"""Excel workbooks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any
from zipfile import BadZipFile
from zlib import error as BadCompression

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from rubricate.errors import StudyError, listed
from rubricate.study.tables import limits
from rubricate.study.tables.columns import HEAD_ROWS, Wanted, find_header, folded, last_header_row
from rubricate.study.tables.source import LINE, BadRows, Source
from rubricate.study.tables.values import as_text, column_type, kind_of, to_array
from rubricate.study.tables.workbook_size import check_size
from rubricate.study.text import reading


@dataclass(frozen=True)
class Layout:
    sheet: CalamineSheet | None
    names: list[str]
    last_header_line: int


def header(source: Source) -> list[str]:
    return find_layout(source, Wanted()).names


def scan(source: Source, wanted: Wanted) -> Iterator[pa.RecordBatch]:
    layout = find_layout(source, wanted)
    positions = wanted.locate(source, layout.names)
    kinds: dict[str, set[Any]] = {name: set() for name in positions}
    bad = BadRows(source)
    for lines, columns in blocks(layout, positions):
        for name, values in columns.items():
            kinds[name].update(map(kind_of, values))
            if "long" in kinds[name]:
                for line, value in zip(lines, values, strict=True):
                    if kind_of(value) == "long":
                        bad.add(
                            line,
                            f"{name} is stored as the number {value:.14e}, which has lost its last "
                            "digits. Format the column as Text and fill it in again.",
                        )
    bad.raise_any()
    types = {name: column_type(kinds[name]) for name in positions}
    schema = pa.schema([*types.items(), (LINE, pa.int64())])
    for lines, columns in blocks(layout, positions):
        arrays = [to_array(columns[name], types[name]) for name in positions]
        yield pa.record_batch([*arrays, lines], schema=schema)


def find_layout(source: Source, wanted: Wanted) -> Layout:
    """The header of the named sheet, or of the first visible sheet that has the columns."""
    best = Layout(None, [], 0)
    for sheet in sheets(source):
        head = list(islice(filled_rows(sheet), HEAD_ROWS + 3))
        rows = [texts(row) for _, row in head]
        if not rows:
            continue
        at = find_header(rows[:HEAD_ROWS], wanted)
        layout = Layout(sheet, rows[at], head[last_header_row(rows, at)][0])
        if wanted.all_in(layout.names):
            return layout
        if not best.names or wanted.held_by(layout.names) > wanted.held_by(best.names):
            best = layout
    return best


def sheets(source: Source) -> Iterator[CalamineSheet]:
    try:
        with reading(source.path):
            check_size(source)
            with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                for name in sheet_names(source, book):
                    yield book.get_sheet_by_name(name, load_merged_cells=False)
    except (CalamineError, BadZipFile, BadCompression, EOFError) as error:
        raise StudyError(
            f"{source.path}: cannot be read as a workbook ({error}). "
            "Save it again as .xlsx, without a password."
        ) from None


def sheet_names(source: Source, book: CalamineWorkbook) -> list[str]:
    tables = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if source.sheet is None:
        return [sheet.name for sheet in tables if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in tables]
    if source.sheet in names:
        return [source.sheet]
    if alike := [name for name in names if folded(name) == folded(source.sheet)]:
        return alike
    raise StudyError(
        f'{source.path}: there is no sheet "{source.sheet}". The sheets are: {listed(names)}.'
    )


def filled_rows(sheet: CalamineSheet | None) -> Iterator[tuple[int, list[Any]]]:
    if sheet and sheet.start:
        rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
        for line, row in enumerate(rows, 1):
            if row.count("") < len(row):
                yield line, row


def blocks(
    layout: Layout, positions: dict[str, int]
) -> Iterator[tuple[list[int], dict[str, list[Any]]]]:
    """The lines and the wanted cells of the rows under the header, a block at a time."""
    rows = (row for row in filled_rows(layout.sheet) if row[0] > layout.last_header_line)
    while True:
        lines, size = [], 0
        columns: dict[str, list[Any]] = {name: [] for name in positions}
        for line, row in rows:
            lines.append(line)
            for name, at in positions.items():
                columns[name].append(value := cell(row[at]))
                size += len(value) if type(value) is str else 8
            if size > limits.BATCH_BYTES:
                break
        yield lines, columns
        if size <= limits.BATCH_BYTES:
            return


def cell(value: Any) -> Any:
    """A cell's value as it would be in the same sheet saved as CSV."""
    if type(value) is str:
        return value.replace("\r\n", "\n").replace("\r", "\n") or None
    if type(value) is float and value.is_integer() and abs(value) < 2**63:
        return int(value)
    return value.value if type(value) is CellError else value


def texts(row: list[Any]) -> list[str]:
    return [text or "" for text in as_text(to_array([cell(value) for value in row])).to_pylist()]
