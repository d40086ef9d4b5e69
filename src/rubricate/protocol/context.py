"""Context files, as the text that their placeholders stand for."""

import json
from pathlib import Path
from typing import Any

from rubricate.errors import StudyError
from rubricate.study.config import ContextFile
from rubricate.study.document import read_document, typed
from rubricate.study.schema import read_json_file
from rubricate.study.text import read_text

FORMATS = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".txt": "text", ".md": "text"}


def read_context(name: str, context: ContextFile, folder: Path) -> tuple[str, str]:
    """The placeholder and its value: text as it is, data as one line of JSON with sorted keys."""
    path = folder / context.path
    kind = FORMATS.get(path.suffix.lower()) if context.format == "auto" else context.format
    if kind == "text":
        return f"{name}_text", read_text(path)
    if kind == "json":
        content = read_json_file(path)
    elif kind == "yaml":
        content = typed(read_document(path).content)
    else:
        content = _rows(path, kind or "auto")
    return f"{name}_json", json.dumps(content, sort_keys=True, ensure_ascii=False, default=str)


def _rows(path: Path, kind: str) -> list[dict[str, Any]]:
    from rubricate.study import tables
    from rubricate.study.tables.reader import module_for

    source = tables.Source(path, kind)
    names = [name.strip() for name in module_for(source).header(source)]
    # R and pandas save row names, which may be the very terms, under no name.
    nameless = [""] if names.count("") == 1 else []
    rows = tables.read(source, [*filter(None, names)], nameless).drop_columns(tables.LINE)
    if not len(rows):
        raise StudyError(f"{path}: the table has no rows. Fill it, or take it out of `context`.")
    return rows.drop_columns([n for n in nameless if rows[n].null_count == len(rows)]).to_pylist()
