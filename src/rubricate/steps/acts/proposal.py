"""Which columns of a table look like its ids and its text."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rubricate.errors import StudyError
from rubricate.study import tables
from rubricate.study.tables import Source, as_text
from rubricate.study.tables.columns import folded

ROWS_JUDGED = 2000
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|key|identifier)($|[\W_]))|[a-z]I[dD]$|^\w+id$")
TEXT_NAME = re.compile(r"(?i)(^|[\W_])(text|body|content|message|comment|answer|tweet)s?$")


@dataclass
class Proposal:
    head: pa.Table
    """The first rows, as text. A column whose name stands twice is left out."""
    id_column: str | None
    text_column: str

    @property
    def columns(self) -> list[str]:
        return self.head.column_names


def propose(source: Source) -> Proposal:
    header = tables.header(source)
    counts = Counter(map(folded, header))
    names = [name for name in header if counts[folded(name)] == 1]
    if not names:
        raise StudyError(f"{source.path}: no column has a name of its own. Give it a header row.")
    with closing(tables.scan(source, names)) as batches:  # type: ignore[type-var]
        first = next(batches).slice(0, ROWS_JUDGED)
    if not len(first):
        raise StudyError(f"{source.path}: the table has no rows. Check the path and the sheet.")
    head = pa.table({name: as_text(first[name]) for name in names})
    text = "text" if source.kind == "folder" else max(names, key=lambda n: _wordiness(head, n))
    # Any measurement may happen to be unique, so an id needs a telling name or the first place.
    likely = [name for name in names if ID_NAME.search(name)] + names[:1]
    unique = (name for name in likely if name != text and _identifies(head[name]))
    chosen = next((name for name in unique if _identifies(tables.read(source, [name])[name])), None)
    return Proposal(head, chosen, text)


def _wordiness(head: pa.Table, name: str) -> float:
    """Letters in distinct cells. An address or a hash has many too, but no spaces."""
    cells = pc.unique(head[name].drop_null())
    letters = pc.count_substring_regex(cells, r"\pL").to_numpy()
    prose = pc.match_substring_regex(cells, r"\s|[^\x00-\x7f]").to_numpy(zero_copy_only=False)
    return float(letters @ (0.1 + prose)) * (3 if TEXT_NAME.search(name) else 1)


def _identifies(column: pa.ChunkedArray) -> bool:
    cells = pc.utf8_trim_whitespace(as_text(column)).fill_null("")
    lengths = pc.min_max(pc.utf8_length(cells)).as_py()
    return lengths["min"] > 0 and lengths["max"] <= 200 and len(pc.unique(cells)) == len(cells)
