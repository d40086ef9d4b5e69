"""Blocks as Markdown and as LaTeX."""

import re
from collections.abc import Iterable

from rubricate.reports.page.blocks import (
    Blank,
    Block,
    Code,
    Number,
    Paragraph,
    Section,
    Table,
    Text,
    Verbatim,
    parts,
    printable,
)

# An underscore inside a word means nothing, and neither does a colon outside an address.
MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&$~^#@{}]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
LATEX_SYNTAX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}", "–": "--", "…": r"\ldots{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\ufffd": "?", "−": "$-$"}
)
LONGEST_FLOAT = 35


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", printable(text))


def _markdown_part(part: str) -> str:
    text = _one_line(part)
    if isinstance(part, Number):
        return text
    if isinstance(part, Code) and not re.search("[`|]", text):
        return f"`{text}`"
    text = MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)
    return f"**[AUTHOR: {text}]**" if isinstance(part, Blank) else text


def _markdown_text(text: Text) -> str:
    return "".join(map(_markdown_part, parts(text)))


def markdown(blocks: Iterable[Block], level: int = 1) -> str:
    return "\n".join(_markdown_block(block, level) for block in blocks)


def _markdown_block(block: Block, level: int) -> str:
    if isinstance(block, Section):
        title = _markdown_text(block.title)
        return f"{'#' * level} {title}\n\n{markdown(block.blocks, level + 1)}"
    if isinstance(block, Paragraph):
        # At the start of a line, these would begin a list.
        return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", _markdown_text(block.text).strip()) + "\n"
    title = f"**{_markdown_text(block.title).strip()}**\n\n" if block.title else ""
    if isinstance(block, Verbatim):
        return f"{title}{fenced(printable(block.text))}\n"
    assert isinstance(block, Table)
    head, *rows = ([*map(_markdown_text, row)] for row in (block.columns, *block.rows))
    rule = ["---:" if numeric else ":---" for numeric in block.numeric]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *rows))
    return title + lines + (f"\n{markdown([Paragraph(block.note)])}" if block.note else "")


def latex_text(text: Text) -> str:
    return "".join(map(_latex_part, parts(text)))


def _latex_part(part: str) -> str:
    text = re.sub("-(?=-)", "-\0", _one_line(part)).translate(LATEX_SYNTAX).replace("\0", "{}")
    if isinstance(part, Number):
        return re.sub(r"(?<![\de])-(?=\d)", "$-$", text)
    return rf"\textbf{{[AUTHOR: {text}]}}" if isinstance(part, Blank) else text


def latex_table(table: Table, label: str) -> str:
    """It needs `booktabs`, and `longtable` if it does not fit on a page."""
    head, *rows = (
        " & ".join(map(latex_text, row)) + r" \\" for row in (table.columns, *table.rows)
    )
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    caption = rf"\caption{{{latex_text(table.title)}}}\label{{tab:{label}}}"
    note = [rf"\par\smallskip{{\footnotesize {latex_text(table.note)}\par}}"] * bool(table.note)
    top, body = [r"\toprule", head, r"\midrule"], [*rows, r"\bottomrule"]
    if len(rows) > LONGEST_FLOAT:
        lines = [r"% \usepackage{booktabs,longtable}", rf"\begin{{longtable}}{{{columns}}}"]
        lines += [caption + r" \\", *top, r"\endfirsthead", *top, r"\endhead", *body]
        lines += [r"\end{longtable}", *note]
    else:
        lines = [r"% \usepackage{booktabs}", r"\begin{table}[htbp]", r"\centering\footnotesize"]
        lines += [caption, rf"\begin{{tabular}}{{{columns}}}", *top, *body, r"\end{tabular}"]
        lines += [*note, r"\end{table}"]
    return "\n".join(lines) + "\n"
