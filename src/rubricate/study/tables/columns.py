"""Finding the header among a table's first rows, and the configured columns in the header."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from rubricate.errors import Problems, listed
from rubricate.study.tables.source import Source

HEAD_ROWS = 100
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))
IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")

Rows = Sequence[Sequence[str]]


def folded(name: str) -> str:
    """A name without what a reader would not notice: case, stray spaces, composed accents."""
    return " ".join(unicodedata.normalize("NFC", name).translate(INVISIBLE).casefold().split())


@dataclass(frozen=True)
class Wanted:
    required: Sequence[str] = ()
    optional: Sequence[str] = ()

    def held_by(self, row: Sequence[str]) -> int:
        return len({folded(name) for name in self.required} & {folded(cell) for cell in row})

    def all_in(self, row: Sequence[str]) -> bool:
        return self.held_by(row) == self.held_by(self.required)

    def locate(self, source: Source, names: Sequence[str]) -> dict[str, int]:
        """The position in the header `names` of each wanted column that is there."""
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            positions.setdefault(folded(name), []).append(position)
        found, problems = {}, Problems()
        for name in dict.fromkeys([*self.required, *self.optional]):
            alike = positions.get(folded(name), [])
            matches = [position for position in alike if names[position] == name] or alike
            if len(matches) == 1:
                found[name] = matches[0]
            elif matches:
                which = listed([f'"{names[at]}" (column {at + 1})' for at in matches])
                problems.append(
                    f'{source.path}: more than one column is named "{name}": {which}. '
                    "Rename all but one."
                )
            elif name in self.required:
                problems.append(f'{source.path}: there is no column "{name}". {hint(name, names)}')
        problems.raise_any()
        return found


def hint(name: str, names: Sequence[str]) -> str:
    spelling = {folded(other): other.strip()[:80] for other in names if other.strip()}
    if not spelling:
        return "The table is empty."
    nearest = get_close_matches(folded(name), spelling, n=1)
    question = f'Did you mean "{spelling[nearest[0]]}"? ' if nearest else ""
    return f"{question}The columns are: {listed(list(spelling.values()))}."


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: Rows, wanted: Wanted) -> int:
    """The first row that holds the wanted columns; failing that, the likeliest header."""
    held = [wanted.held_by(row) for row in rows]
    if any(held):
        return held.index(max(held))
    # A title fills a cell or two, a header most of the table's width.
    counts = [filled(row) for row in rows]
    usual = sorted(counts)[len(counts) // 2]
    widths = [len(row) for row in rows]
    width = max(widths, key=widths.count)
    for at, row in enumerate(rows):
        lacks_only_row_names = counts[at] == filled(row[1:]) == width - 1 > 0
        if len(row) == width and (counts[at] > usual / 2 or lacks_only_row_names):
            return at
    return 0


def last_header_row(rows: Rows, header: int) -> int:
    """Qualtrics puts the questions' wording, and in CSV their import ids, under the header."""
    for at in range(header + 1, min(header + 3, len(rows))):
        if 2 * sum(bool(IMPORT_ID.match(cell)) for cell in rows[at]) > filled(rows[at]):
            return at
    below = rows[header + 1] if header + 1 < len(rows) else []
    pairs = set(zip(map(folded, rows[header]), map(folded, below), strict=False))
    signs = {("responseid", "response id"), ("startdate", "start date"), ("v1", "responseid")}
    return header + bool(pairs & signs)
