"""Context files, as the text that their placeholders stand for."""

import json
from pathlib import Path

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
        from rubricate.study import tables

        source = tables.Source(path, kind or "auto")
        rows = tables.read(source, tables.header(source)).drop_columns(tables.LINE)
        content = rows.to_pylist()
    return f"{name}_json", json.dumps(content, sort_keys=True, ensure_ascii=False, default=str)
