"""Where the rows of delimited text end.

Arrow parses the cells, but it gives no line numbers and lets a stray quote swallow the rows
that follow. So the quotes are followed here, a block at a time.
"""

import re
from dataclasses import dataclass

import numpy as np

from rubricate.study.tables.source import BadRows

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


def settle_quotes(
    block: bytes, delimiter: str, finished: bool, line: int, bad: BadRows
) -> tuple[bytes, Split]:
    """Split a block into rows, once every cell that only starts with a quote is dealt with.

    Programs that quote nothing write cells such as `"No" he said`. Those are kept as typed. Among
    commas, a quote that is not closed within its cell leaves the cell's end in doubt.
    """
    split = split_rows(block, delimiter)
    if not len(split.misquoted) and not (finished and split.unclosed is not None):
        return block, split
    mark = re.escape(delimiter).encode()
    # The first branch passes over a well-quoted cell, or one that the next block may complete.
    ending = rb'"(?=[%b\n])' % mark + (b"" if finished else rb'|"?\Z')
    pattern = rb'"(?<![^%b\n]")(?:[^"]*(?:""[^"]*)*(?:%b)|([^%b\n]*)(?=[%b\n]))'
    counted = 0

    def quoted(cell: re.Match[bytes]) -> bytes:
        nonlocal line, counted
        if cell[1] is None:
            return cell[0]
        if cell[0].count(b'"') % 2 and delimiter != "\t":
            line, counted = line + block.count(b"\n", counted, cell.start()), cell.start()
            bad.add(
                line,
                "a cell starts with a quote that does not close at the cell's end. "
                'Put the whole cell in quotes, and double ("") each quote inside it.',
            )
        elif re.fullmatch(rb'"[^"]*" +', cell[0]):
            return cell[0].rstrip()
        return b'"%b"' % cell[0].replace(b'"', b'""')

    block = re.sub(pattern % (mark, ending, mark, mark), quoted, block)
    return block, split_rows(block, delimiter)


def is_spaced(rows: str, delimiter: str) -> bool:
    """Whether the header and every row are typed as `a, b, c`."""
    mark = re.escape(delimiter)
    bare = re.sub('"[^"]*"', '"', rows)
    unspaced = re.search(f'{mark}[^ "\n{mark}]', bare)
    return delimiter + " " in bare.partition("\n")[0] and not unspaced


def without_spacing(block: bytes, delimiter: str) -> bytes:
    """Drop the space after each delimiter. Quoting the cell makes a second pass harmless."""
    mark = re.escape(delimiter).encode()
    in_quotes = rb'("[^"]*(?:""[^"]*)*(?:"|\Z))'
    pattern = rb"(?<![^%b\n]) ?%b|(?<=%b) ([^%b\n]*)(?=[%b\n])"
    return re.sub(
        pattern % (mark, in_quotes, mark, mark, mark),
        lambda cell: cell[1] or b'"%b"' % cell[2].replace(b'"', b'""'),
        block,
    )
