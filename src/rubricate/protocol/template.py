"""Prompt templates, with the syntax of `string.Template` but any name between braces."""

import re
from collections.abc import Iterator, Mapping

PLACEHOLDER = re.compile(
    r"\$(?:(?P<dollar>\$)|\{(?P<braced>[^{}\n]+)\}|(?P<bare>[A-Za-z_]\w*)|)", re.A
)


def _name(match: re.Match[str]) -> str:
    return match["braced"] or match["bare"] or ""


def placeholders(template: str) -> Iterator[tuple[str, int]]:
    """Each placeholder's name and line. A stray `$` has an empty name."""
    for match in PLACEHOLDER.finditer(template):
        if not match["dollar"]:
            yield _name(match), template.count("\n", 0, match.start()) + 1


def escape(text: str) -> str:
    return text.replace("$", "$$")


def fill_some(template: str, values: Mapping[str, str]) -> str:
    """Fill in these placeholders. The result is a template in which their text stays text."""

    def replace(match: re.Match[str]) -> str:
        name = _name(match)
        if name in values:
            return escape(values[name])
        return f"${{{name}}}" if name else match[0]

    return PLACEHOLDER.sub(replace, template)


def compile_template(template: str) -> tuple[list[str], list[str]]:
    """The names of a template's placeholders, and the literal text around them."""
    literals, names, position = [""], [], 0
    for match in PLACEHOLDER.finditer(template):
        literals[-1] += template[position : match.start()] + (match["dollar"] or "")
        position = match.end()
        if not match["dollar"]:
            names.append(_name(match))
            literals.append("")
    literals[-1] += template[position:]
    return literals, names
