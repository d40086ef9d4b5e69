"""`deposited/`: the author's results, and which parts of them the package rebuilds."""

import shutil
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from rubricate.files import write_json, write_text
from rubricate.reports.checksums import result_tables
from rubricate.reports.package.textless import MAY_QUOTE
from rubricate.reports.package.verify import DEPOSITED, REBUILT
from rubricate.reports.page.build import PAPER, REPORT
from rubricate.reports.page.coding import prompt_parts
from rubricate.reports.page.findings import Findings
from rubricate.results.write import write_rows

# These rest on the replies or the texts, or on names that a run of `columns` cannot have.
OF_SCORES = {"protocol", "best", "tokens", "usd_per_1000_rows", "recommended", "examples_left_out"}
OF_SCORES |= {"look", "protocol_hash", "texts_also_in_dev"}
OF_GRIDS = {"cell", "fewest_changes", "flipping_cells", "unclear_cells", "irrelevant"}
WITH_ROWS = ["runs/*", "gold/splits.csv", "gold/disagreements.csv", "tuning/*/errors.csv"]
WITH_ROWS += ["comparisons/*/disagreements.csv"]
NOT_REBUILT = ("tuning/*/usage.csv", "validation/ledger.csv", "comparisons/*")

Rebuilt = dict[str, list[str] | None]
"""For each table, the columns to compare, or None for its bytes."""


def deposit(found: Findings, package: Path) -> Rebuilt:
    results, folder = found.study.results, package / DEPOSITED
    hidden = shutil.ignore_patterns(".*")
    shutil.copytree(results / PAPER, folder / PAPER, ignore=hidden, copy_function=shutil.copyfile)
    shutil.copyfile(results / REPORT, folder / REPORT)
    names = [path.relative_to(results).as_posix() for path in result_tables(found.study)]
    rebuilt: Rebuilt = {}
    for name in names if found.shows_texts else _without_texts(found, names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(results / name, folder / name)
        if found.shows_texts:
            rebuilt[name] = None
        elif columns := _rebuilt_columns(found, name, folder):
            rebuilt[name] = columns
    write_json(folder / REBUILT, rebuilt)
    for name, parts in prompt_parts(found).items():
        text = "\n".join(f"===== {part} =====\n{words}\n" for part, words in parts.items())
        write_text(package / "prompts" / f"{name}.txt", text)
    return rebuilt


def _withheld_fields(found: Findings) -> set[str]:
    return {name for name, field in found.study.fields.items() if field.level in MAY_QUOTE}


def _without_texts(found: Findings, names: list[str]) -> Iterator[str]:
    withheld = [*WITH_ROWS, *(f"tuning/{field}/*" for field in _withheld_fields(found))]
    return (name for name in names if not any(fnmatchcase(name, one) for one in withheld))


def _rebuilt_columns(found: Findings, name: str, folder: Path) -> list[str]:
    rows, withheld = found.table(name), _withheld_fields(found)
    if not rows or any(fnmatchcase(name, pattern) for pattern in NOT_REBUILT):
        return []
    columns, kept = list(rows[0]), [row for row in rows if row.get("field") not in withheld]
    if not name.startswith("estimates/"):
        if len(kept) < len(rows):
            write_rows(kept, folder / name, columns)
        return [column for column in columns if kept and column not in OF_SCORES]
    estimate, _, table = name.removeprefix("estimates/").partition("/")
    if table in ("", "differences.csv"):
        return columns
    if table == "cells.csv":
        columns = [columns[0], *columns[columns.index("naive") :]]
    several = len(found.study.estimates[estimate].runs) > 1
    return [column for column in columns if several and column not in OF_GRIDS]
