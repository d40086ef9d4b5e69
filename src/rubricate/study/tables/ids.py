"""Lists of ids: a plain file of one a line, or a column of any table."""

from pathlib import Path

from rubricate.study.tables.columns import Wanted
from rubricate.study.tables.delimited import find_layout
from rubricate.study.tables.reader import header, read
from rubricate.study.tables.source import LINE, SUFFIXES, Source
from rubricate.study.tables.stream import pieces
from rubricate.study.tables.values import as_text


def read_ids(path: Path, id_column: str | None) -> list[tuple[str, int]]:
    """Each id with its line. Blank ids are left out."""
    source = Source(path)
    if source.suffix not in SUFFIXES and not path.is_dir():
        source = Source(path, "csv")
    name = id_column or "record_id"
    wanted = Wanted([name])
    if source.kind in ("csv", "tsv"):
        if not wanted.all_in(find_layout(source, wanted).names):
            return plain_ids(source)
    elif len(names := header(source)) == 1:
        name = names[0]
    table = read(source, [name])
    pairs = zip(as_text(table[name]).to_pylist(), table[LINE].to_pylist(), strict=True)
    return [(id_, line) for id_, line in pairs if id_ and not id_.isspace()]


def plain_ids(source: Source) -> list[tuple[str, int]]:
    lines = "".join(pieces(source)).split("\n")
    return [(text.strip(), line) for line, text in enumerate(lines, 1) if text.strip()]
