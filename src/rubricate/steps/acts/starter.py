"""A new study on the user's own table."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from rubricate.errors import MOST_LISTED
from rubricate.files import write_text
from rubricate.steps.acts.init import scaffold
from rubricate.study.codebook import Codebook
from rubricate.study.document import read_document
from rubricate.study.editing import inline
from rubricate.study.load import DEFAULT_CONFIG, load_leniently
from rubricate.study.rows import read_rows
from rubricate.study.screen import ID
from rubricate.study.tables import Source

PILOT_ROWS = 100
CONFIG = """\
# Paths are relative to this file. `rubricate check` finds mistakes; `rubricate ui` edits it too.
input:
{table}
  duplicates: share  # Rows with the same text get one answer.

codebook: codebook.yaml

providers:
  # A small sentence model on your CPU: free, and a baseline for any language model.
  main: {{kind: local}}
  # main: {{kind: openai, model: gpt-6-luna}}
  # main: {{kind: anthropic, model: claude-haiku-5-5}}

runs:
{pilot}  full: {{}}  # All rows.
"""
CODEBOOK = """\
# Say when each label applies. The model and your human coders read the same words.
variables:
  {variable}:
    categories:
{categories}"""


@dataclass
class Choices:
    id_column: str | None
    text_columns: list[str]
    variable: str
    labels: list[str]


def split_labels(text: str) -> list[str]:
    """Labels on lines of their own, or else between semicolons, or else between commas."""
    separator = next((mark for mark in "\n;" if mark in text.strip()), ",")
    return [label.strip() for label in text.split(separator) if label.strip()]


def field_names(columns: list[str], known: dict[str, str]) -> dict[str, str]:
    """`fields_sent` for these columns, with names that a prompt can place. `known` ones stay."""
    fields = {name: column for name, column in known.items() if column in columns}
    for column in (column for column in columns if column not in known.values()):
        name = "_".join(re.findall("[a-z0-9]+", column.lower())) or "text"
        while name in (*fields, ID):
            name += "_"
        fields[name] = column
    return fields


def start_from(folder: Path, source: Source, columns: list[str], choices: Choices) -> int:
    """Check all first, so that a refusal leaves nothing behind. Returns the number of rows."""
    config = folder / DEFAULT_CONFIG
    categories = "".join(
        f'      - label: {inline(label, in_brackets=False)}\n        definition: ""\n'
        for label in choices.labels
    )
    codebook = CODEBOOK.format(variable=inline(choices.variable), categories=categories)
    read_document(Path("codebook.yaml"), codebook).parse(Codebook)
    original = source.path.absolute()
    in_place = _config(str(original), source, columns, choices, 0)
    study, problems = load_leniently(config, folder, in_place)
    problems.raise_any()
    count = len(read_rows(study).ids)

    scaffold(folder)
    copy = config.parent / "data" / source.path.resolve().name
    copy.parent.mkdir(parents=True)
    if original.is_dir():
        # The study may lie inside the folder of texts.
        own = lambda parent, names: [n for n in names if Path(parent, n).samefile(folder)]  # noqa: E731
        shutil.copytree(original, copy, ignore=own, copy_function=shutil.copyfile)
    else:
        copy = copy.with_name(source.path.name)
        shutil.copyfile(original, copy)
    write_text(config.with_name("codebook.yaml"), codebook)
    write_text(config, _config(f"data/{copy.name}", source, columns, choices, count))
    return count


def _config(path: str, source: Source, columns: list[str], choices: Choices, rows: int) -> str:
    given = {
        "path": path,
        "sheet": source.sheet,
        "csv_encoding": source.encoding,
        "id_column": choices.id_column,
    }
    lines = [f"{key}: {inline(value)}" for key, value in given.items() if value]
    sent = inline(field_names(choices.text_columns, {}))
    lines.append(f"fields_sent: {sent}  # Only these cells reach the model.")
    # Other columns may be personal, and results get published.
    if others := [c for c in columns if c not in (choices.id_column, *choices.text_columns)]:
        lines.append(f"# columns_preserved: {inline(others[:MOST_LISTED])}  # Copied to results.")
    return CONFIG.format(
        table="\n".join(f"  {line}" for line in lines),
        pilot=f"  pilot: {{sample_size: {PILOT_ROWS}}}\n" * (rows > PILOT_ROWS),
    )
