"""Reading researchers' tables, in the formats they come in, as Arrow batches."""

from rubricate.study.tables.ids import read_ids
from rubricate.study.tables.numbers import as_numbers, looks_numeric
from rubricate.study.tables.reader import header, read, scan
from rubricate.study.tables.source import LINE, Source
from rubricate.study.tables.values import as_text

__all__ = [
    "LINE",
    "Source",
    "as_numbers",
    "as_text",
    "header",
    "looks_numeric",
    "read",
    "read_ids",
    "scan",
]
