"""What a document is made of. Blocks hold plain text, which each format escapes in its own way."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
UNDEFINED = "–"


class Blank(str):
    """What only the author knows."""


class Code(str):
    """A command or a file's name."""


class Number(str):
    """A figure, which is set flush right."""


Text = str | list[str]


@dataclass
class Paragraph:
    text: Text


@dataclass
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Text]]
    note: str = ""
    name: str = ""
    """A table with a name is also written for the paper."""
    source: str = ""
    """The file under `results/` that it shows."""

    @property
    def numeric(self) -> list[bool]:
        cells = zip(*self.rows, strict=True) if self.rows else [()] * len(self.columns)
        return [any(isinstance(cell, Number) for cell in column) for column in cells]


@dataclass
class Cases:
    """Rows to search. They are read only as far as the page has room."""

    title: str
    columns: Sequence[str]
    rows: Iterable[Sequence[str]]
    source: str


@dataclass
class Figure:
    title: str
    svg: str
    note: str = ""
    name: str = ""
    source: str = ""


@dataclass
class Verbatim:
    title: str
    text: str


@dataclass
class Section:
    title: str
    blocks: list["Block"] = field(default_factory=list)
    folded: bool = False


Block = Paragraph | Table | Cases | Figure | Verbatim | Section


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)


def parts(text: Text) -> list[str]:
    return [text] if isinstance(text, str) else text


def printable(text: str) -> str:
    return UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def real(value: Any) -> float | None:
    """A cell of a CSV file or a value of a JSON file, if it is a finite number."""
    found = None if value in (None, "") else float(value)
    return found if found is not None and abs(found) < float("inf") else None


def number(value: Any, form: str = ".3f") -> Number:
    found = real(value)
    return Number(UNDEFINED if found is None else format(found, form))


def count(value: Any) -> Number:
    return number(value, ",.0f")


def with_limits(row: dict[str, Any], key: str, stem: str = "", form: str = ".3f") -> Number:
    """`key`, and in brackets `STEM_lo` and `STEM_hi`."""
    lo, hi = (row.get(f"{stem or key}_{end}") for end in ("lo", "hi"))
    limits = "" if real(lo) is None else f" [{number(lo, form)}, {number(hi, form)}]"
    return Number(number(row.get(key), form) + limits)


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def joined(items: Iterable[str]) -> str:
    *others, last = [*items] or [""]
    return f"{', '.join(others)} and {last}" if others else last
