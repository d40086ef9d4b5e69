"""Lists of ids: a plain file of one a line, or a column of any table."""

import re
from pathlib import Path

from rubricate.study.tables.columns import Wanted, folded
from rubricate.study.tables.delimited import NO_DELIMITER, find_layout
from rubricate.study.tables.quoting import cells
from rubricate.study.tables.reader import header, read
from rubricate.study.tables.source import LINE, SUFFIXES, Source
from rubricate.study.tables.stream import pieces
from rubricate.study.tables.values import as_text

# A lone column in a CSV file or a sheet may have no header, and its first id must not be lost.
# So its first cell is a header only if it reads like one (R writes x).
LIKE_A_HEADER = re.compile(r"(?i:(.*[ _.-])?ids?)|.*[a-z](Id|ID)s?|x")


def read_ids(path: Path, id_column: str | None) -> list[tuple[str, int]]:
    """Each id with its line. Blank ids are left out."""
    source = Source(path)
    plain = source.suffix == ".txt" or (source.suffix not in SUFFIXES and not path.is_dir())
    source = Source(path, "csv") if plain else source
    choices = [name for name in (id_column, "record_id", "id") if name]
    if plain:
        layout = find_layout(source, Wanted(choices))
        name = next((name for name in choices if Wanted([name]).all_in(layout.names)), None)
        has_header = name and (len(layout.names) > 1 or layout.header_line == 1)
        return column_ids(source, name) if name and has_header else plain_ids(source)
    names = header(source)
    known = [name for name in choices if folded(name) in map(folded, names)]
    if known or len(names) > 1:
        return column_ids(source, (known or choices)[0])
    if not names:
        return []
    if source.kind in ("csv", "tsv", "xlsx") and not LIKE_A_HEADER.fullmatch(names[0]):
        return ids_without_header(source, names[0])
    return column_ids(source, names[0])


def ids_without_header(source: Source, first: str) -> list[tuple[str, int]]:
    if source.kind != "xlsx":
        return [(cells(id_, NO_DELIMITER, 1)[0], line) for id_, line in plain_ids(source)]
    from rubricate.study.tables import workbook

    line = workbook.find_layout(source, Wanted([first])).last_header_line
    return [(first, line), *column_ids(source, first)]


def column_ids(source: Source, name: str) -> list[tuple[str, int]]:
    table = read(source, [name])
    pairs = zip(as_text(table[name]).to_pylist(), table[LINE].to_pylist(), strict=True)
    return [(id_, line) for id_, line in pairs if id_ and not id_.isspace()]


def plain_ids(source: Source) -> list[tuple[str, int]]:
    lines = "".join(pieces(source)).split("\n")
    return [(text.strip(), line) for line, text in enumerate(lines, 1) if text.strip()]
