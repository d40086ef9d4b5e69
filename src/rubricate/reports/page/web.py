"""Blocks as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from html import escape
from importlib.resources import files

from rubricate.reports.page.blocks import (
    Blank,
    Block,
    Cases,
    Code,
    Figure,
    Paragraph,
    Section,
    Table,
    Text,
    Verbatim,
    counted,
    parts,
    printable,
    shortened,
    walk,
)

# Each kind shares its room among its blocks, so that no study makes the page too large to send.
ROOM = {Cases: 3_000_000, Verbatim: 2_000_000, Table: 2_000_000}
MOST_ROWS, LONGEST_CELL = 2000, 1000


@dataclass
class Headline:
    title: str
    figure: str
    detail: str


@dataclass
class Page:
    title: str
    description: str
    headlines: list[Headline]
    attention: list[Text]
    sections: list[Section]
    footer: str


def _text(text: Text) -> str:
    return "".join(map(_part, parts(text)))


def _part(part: str) -> str:
    text = escape(printable(part))
    if isinstance(part, Blank):
        return f"<mark>[AUTHOR: {text}]</mark>"
    return f"<code>{text}</code>" if isinstance(part, Code) else text


def html(page: Page) -> str:
    style, script = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    allowed = b64encode(sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'"
    writer = _Writer(page.sections)
    headlines = "".join(
        f"<div><dt>{_text(one.title)}</dt><dd><b>{_text(one.figure)}</b>{_text(one.detail)}</dd></div>"
        for one in page.headlines
    )
    attention = "".join(f"<li>{_text(line)}</li>" for line in page.attention)
    links, sections = [], []
    for at, section in enumerate(page.sections, 1):
        title = _text(section.title)
        links.append(f'<a href="#s{at}">{title}</a>')
        body = writer.blocks(section.blocks)
        sections.append(f'<section id="s{at}"><h2>{title}</h2>\n{body}</section>\n')
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{_text(page.title)}</title>
<style>{style}</style></head>
<body><nav><a href="#top">Summary</a>{"".join(links)}</nav>
<main id="top"><header><h1>{_text(page.title)}</h1><p>{_text(page.description)}</p></header>
<dl>{headlines}</dl>
<aside class="{"attention" if attention else "calm"}"><h2>Needs attention</h2>
<ul>{attention or "<li>Nothing. Every run is finished, and no row failed.</li>"}</ul></aside>
{"".join(sections)}<footer>{_text(page.footer)}</footer></main>
<script>{script}</script></body></html>
"""


class _Writer:
    def __init__(self, sections: list[Section]) -> None:
        kinds = [type(block) for block in walk(sections)]
        self.room = {kind: size // max(1, kinds.count(kind)) for kind, size in ROOM.items()}

    def blocks(self, blocks: Iterable[Block]) -> str:
        return "\n".join(map(self.block, blocks))

    def block(self, block: Block) -> str:
        if isinstance(block, Paragraph):
            return f"<p>{_text(block.text)}</p>"
        title = _text(block.title)
        if isinstance(block, Section):
            body = self.blocks(block.blocks)
            if block.folded:
                return f"<details><summary>{title}</summary>{body}</details>"
            return f"<h3>{title}</h3>{body}"
        if isinstance(block, Verbatim):
            # Escaping makes a character at most six bytes.
            shown = shortened(block.text, self.room[Verbatim] // 6)
            cut = "" if shown == block.text else "It is whole in the run's project_snapshot folder."
            return f"<h4>{title}</h4><pre>\n{_text(shown)}</pre>{_note(cut)}"
        if isinstance(block, Figure):
            drawing = f'<div class="wide" role="img" aria-label="{title}">{block.svg}</div>'
            return f"<figure><figcaption>{title}</figcaption>{drawing}{_note(block.note)}</figure>"
        caption = f"<figcaption>{title}</figcaption>" if title else ""
        if isinstance(block, Table):
            table, shown_rows, whole = self.table(block, block.numeric)
            note = block.note if whole else f"{block.note} {_cut(shown_rows, block.source)}"
            return f'<figure>{caption}<div class="wide">{table}</div>{_note(note)}</figure>'
        table, shown_rows, whole = self.table(block, [False] * len(block.columns))
        if not shown_rows:
            return ""
        return (
            f'<figure class="cases">{caption}<p><input type="search" placeholder="Search" '
            f'aria-label="Search"> <output>{counted(shown_rows, "row")}</output></p>'
            f'<div class="wide" tabindex="0">{table}</div>'
            f"{_note('' if whole else _cut(shown_rows, block.source))}</figure>"
        )

    def table(self, block: Table | Cases, numeric: Sequence[bool]) -> tuple[str, int, bool]:
        """The table, the number of its rows, and whether those are all."""

        def line(tag: str, cells: Sequence[Text]) -> str:
            fitting = (shortened(c, LONGEST_CELL) if type(c) is str else c for c in cells)
            return "".join(
                f"<{tag}{' class=n' * right}>{_text(cell)}</{tag}>"
                for cell, right in zip(fitting, numeric, strict=True)
            )

        lines, room, whole = list[str](), self.room[type(block)], True
        for row in block.rows:
            if room < 0 or len(lines) == MOST_ROWS:
                whole = False
                break
            lines.append(f"<tr>{line('td', row)}</tr>\n")
            room -= len(lines[-1].encode())
        head = f"<thead><tr>{line('th', block.columns)}</tr></thead>"
        return f"<table>{head}<tbody>{''.join(lines)}</tbody></table>", len(lines), whole


def _cut(shown: int, source: str) -> str:
    return f"These are the first {shown:,} rows." + f" All are in results/{source}." * bool(source)


def _note(text: str) -> str:
    return f'<p class="note">{_text(text)}</p>' if text else ""
