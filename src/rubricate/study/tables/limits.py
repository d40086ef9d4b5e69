"""Sizes past which a table is refused. Each is well above what a study needs."""

from rubricate.errors import StudyError
from rubricate.study.tables.source import Source

MB = 1_000_000

BATCH_BYTES = 2 * MB
CELL_BYTES = 32 * MB
ROW_BYTES = 64 * MB
COLUMNS = 50_000
WORKBOOK_BYTES = 1000 * MB
SHEET_CELLS = 50_000_000
# A gzipped or Parquet file may expand to the larger of these two; prose expands about threefold.
GZIP_BYTES = 1000 * MB
GZIP_RATIO = 100

LONG_CELL = f"is longer than the limit of {CELL_BYTES // MB} MB. Split the text into several rows."
LONG_ROW = f"the row is longer than the limit of {ROW_BYTES // MB} MB."


def most_expanded(source: Source) -> int:
    return max(GZIP_BYTES, GZIP_RATIO * source.path.stat().st_size)


def expands_too_far(source: Source, remedy: str) -> StudyError:
    limit = f"the limit of {most_expanded(source) // MB:,} MB"
    return StudyError(f"{source.path}: expands to more than {limit}. If you trust it, {remedy}.")


def check_width(source: Source, columns: int) -> None:
    if columns > COLUMNS:
        raise StudyError(
            f"{source.path}: has more than the limit of {COLUMNS:,} columns. "
            "Save a copy with only the columns that the study uses."
        )
