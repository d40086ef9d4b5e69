"""Where the rows of delimited text end.

Arrow parses the cells, but it gives no line numbers and lets a stray quote swallow the rows
that follow. So the quotes are followed here, a block at a time.
"""

import re
from dataclasses import dataclass

import numpy as np

QUOTE, NEWLINE = ord('"'), ord("\n")


@dataclass(frozen=True)
class Split:
    """The whole rows at the start of a block. All positions are in bytes."""

    offsets: np.ndarray  # row i is block[offsets[i] : offsets[i + 1]]
    lines: np.ndarray  # how many lines precede each offset
    misquoted: np.ndarray  # opening quotes whose closing quote does not end the cell
    unclosed: int | None  # an opening quote still open at the end of the block


def split_rows(block: bytes, delimiter: str) -> Split:
    data = np.frombuffer(block, np.uint8)
    newlines = np.flatnonzero(data == NEWLINE)
    quotes = np.flatnonzero(data == QUOTE)
    ends, misquoted, unclosed = np.arange(len(newlines)), quotes, None
    if len(quotes):
        # Quotes come in runs. An even run leaves the state as it is. An odd run after a delimiter
        # switches between inside and outside; any other odd run ends outside, since it either
        # closes the cell or is a literal, as in 5" nail.
        gaps = np.diff(quotes) > 1
        first, last = quotes[np.r_[True, gaps]], quotes[np.r_[gaps, True]]
        odd = (last - first) & 1 == 0
        border = np.zeros(256, bool)
        border[[ord(delimiter), NEWLINE]] = True
        at_start = border[data[first - 1]] | (first == 0)
        at_end = border[data.take(last + 1, mode="clip")] | (last + 1 == len(data))
        switches = np.cumsum(odd & at_start)
        inside = (switches - np.maximum.accumulate(switches * (odd & ~at_start))) & 1 == 1
        was_inside = np.r_[False, inside[:-1]]
        openings = first[at_start & ~was_inside]
        closes = (at_start | was_inside) & ~inside
        misquoted = openings[np.flatnonzero(~at_end[closes])]
        unclosed = int(openings[-1]) if inside[-1] else None
        ends = np.flatnonzero(~np.r_[False, inside][np.searchsorted(first, newlines)])
    return Split(np.r_[0, newlines[ends] + 1], np.r_[0, ends + 1], misquoted, unclosed)


def cells(row: str, delimiter: str, most: int) -> list[str]:
    """Up to `most` cells of one row, for finding the header."""
    mark = re.escape(delimiter)
    pattern = re.compile(f'(?: *"([^"]*(?:""[^"]*)*)" *|([^{mark}]*)){mark}')
    found = zip(range(most), pattern.finditer(row + delimiter), strict=False)
    return [cell[2] if cell[1] is None else cell[1].replace('""', '"') for _, cell in found]
