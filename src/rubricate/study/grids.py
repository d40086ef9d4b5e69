"""A protocol with a `grid`, as one protocol for each combination of its settings."""

import json
import re
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

from rubricate.errors import Problems, StudyError
from rubricate.study.config import Grid, ProtocolSection
from rubricate.study.model import Study
from rubricate.study.sections import overridden

MOST_CELLS = 500

Level = tuple[str, str, dict[str, Any]]
"""Its value in tables, its part of the cell's name, and the keys that it sets."""


def expand_grids(
    study: Study, written: dict[str, ProtocolSection], problems: Problems
) -> tuple[dict[str, ProtocolSection], dict[str, dict[str, str]]]:
    """All protocols, and for each grid the protocol of each cell. Fills in `study.cells`."""
    sections, grids = {}, {}
    for name, section in written.items():
        if not section.grid:
            sections[name] = section
            continue
        try:
            cells = _cells(name, section)
            if taken := [cell for cell in cells if f"{name}.{cell}" in written]:
                raise StudyError(
                    f'a cell needs the name "{name}.{taken[0]}". Rename that protocol.'
                )
        except StudyError as error:
            problems.append(study.document.problem(("protocols", name, "grid"), str(error)))
            continue
        grids[name] = {cell: f"{name}.{cell}" for cell in cells}
        for cell, protocol in grids[name].items():
            sections[protocol], study.cells[protocol] = cells[cell]
    return sections, grids


def _cells(name: str, section: ProtocolSection) -> dict[str, tuple[ProtocolSection, dict]]:
    """The first cell has the first level of everything."""
    assert section.grid
    if section.version:
        raise StudyError("a stored version cannot be varied. Remove `grid` or `version`.")
    dimensions = {key: levels for key, levels in _dimensions(section, section.grid) if levels}
    if not 2 <= (count := prod(map(len, dimensions.values()))) <= MOST_CELLS:
        raise StudyError(f"a grid has 2 to {MOST_CELLS} cells, and this one has {count:,}.")
    cells = {}
    for levels in product(*dimensions.values()):
        values, words, changes = zip(*levels, strict=True)
        cell = "+".join(words)
        options = dict(section.options)
        update: dict[str, Any] = {"grid": None, "label": f"{section.label or name}: {cell}"}
        for change in changes:
            update |= change
            options |= change.get("options", {})
        own = section.model_copy(update=update | {"options": options})
        cells[cell] = own, dict(zip(dimensions, values, strict=True))
    if len({cell.casefold() for cell in cells}) < count:
        raise StudyError("two levels of one setting are the same. Keep one.")
    return cells


def _dimensions(section: ProtocolSection, grid: Grid) -> Iterator[tuple[str, list[Level]]]:
    yield "provider", [(name, name, {"provider": name}) for name in grid.provider]
    prompts = {name: overridden(section.prompt, own) for name, own in grid.prompt.items()}
    yield "prompt", [(name, name, {"prompt": own}) for name, own in prompts.items()]
    for key, values in grid.options.items():
        yield f"options.{key}", [_option(key, value) for value in values]
    yield "category_order", [(o, o, {"category_order": o}) for o in grid.category_order]


def _option(key: str, value: Any) -> Level:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    word = re.sub(r"[^\w.=-]+", "_", f"{key}={text}")[:60].strip("._")
    return text, word, {"options": {key: value}}
