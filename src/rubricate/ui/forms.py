"""What each tab of the set-up page shows of a draft, which need not be valid."""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, get_args

from rubricate.errors import Problems, StudyError
from rubricate.protocol import defaults
from rubricate.protocol.define import default_user_prompt
from rubricate.steps.acts.proposal import propose
from rubricate.steps.acts.starter import field_names
from rubricate.study import tables
from rubricate.study.codebook import Type
from rubricate.study.config import Input
from rubricate.study.provider import Kind
from rubricate.study.sections import as_list
from rubricate.study.tables import Source
from rubricate.study.tables.source import SUFFIXES
from rubricate.ui.draft import TEXT_KEYS, Draft, Edit

MOST_TABLES = 200
DEFINITION_KEYS = ("definition", "description", "question")


def _mapping(node: Any) -> dict[str, Any]:
    return node if isinstance(node, dict) else {}


def _list(node: Any) -> list[Any]:
    return as_list(node) if node and isinstance(node, str | list) else []


def _input(draft: Draft) -> dict[str, Any]:
    return _mapping(draft.content(draft.config).get("input"))


def _sent(draft: Draft) -> dict[str, str]:
    sent = _input(draft).get("fields_sent")
    return _mapping(sent) or {str(column): column for column in _list(sent)}


def _source(draft: Draft) -> Source:
    draft.refuse_new_paths_outside()
    given = {key: str(value) for key, value in _input(draft).items() if value}
    path = Path(draft.config).parent / given.get("path", "")
    return Source(path, given.get("format", "auto"), given.get("csv_encoding"), given.get("sheet"))


def apply(draft: Draft, edit: Edit) -> None:
    """An edit from a field, which for some keys means more than its value."""
    is_config = edit.file == draft.config
    if is_config and edit.at == ("input", "fields_sent") and edit.value:
        edit.value = field_names(list(map(str, edit.value)), _sent(draft))
    if len(edit.at) == 5 and edit.at[2] == "categories":
        _spell_out_category(draft, edit)
    draft.apply(edit)
    if is_config and edit.at == ("input", "path"):
        _propose_columns(draft)


def _spell_out_category(draft: Draft, edit: Edit) -> None:
    """A bare label has no room for a definition."""
    variables = list(_mapping(draft.content(edit.file).get("variables")).values())
    for number, variable in enumerate(variables):
        for place, category in enumerate(_list(_mapping(variable).get("categories"))):
            if (number, place) == (edit.at[1], edit.at[3]) and isinstance(category, str):
                draft.apply(Edit(edit.file, edit.at[:4], {"label": category}))


def _propose_columns(draft: Draft) -> None:
    """For a new table, in place of the columns that it lacks."""
    with Problems().gather():
        proposal, table = propose(_source(draft)), _input(draft)
        if table.get("id_column") not in proposal.columns:
            draft.put("input", "id_column", value=proposal.id_column)
        if not set(_sent(draft).values()) <= set(proposal.columns):
            draft.put("input", "fields_sent", value=field_names([proposal.text_column], {}))
        if preserved := _list(table.get("columns_preserved")):
            kept = [name for name in preserved if name in proposal.columns]
            draft.put("input", "columns_preserved", value=kept or None)


def _tables_in(folder: Path) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if n[0] != "." and n not in ("results", "store", "logs")]
        paths = (Path(parent, name).relative_to(folder) for name in names if name[0] != ".")
        # A text file is more often a prompt, or one row of a folder.
        found += [p.as_posix() for p in paths if Source(p).suffix in SUFFIXES.keys() - {".txt"}]
    return sorted(found)[:MOST_TABLES]


def table(draft: Draft, _: str) -> dict[str, Any]:
    given, columns = _input(draft), []
    sent, preserved = list(_sent(draft).values()), _list(given.get("columns_preserved"))
    with Problems().gather():
        columns = tables.header(_source(draft))
    named = [*filter(None, [given.get("id_column")]), *sent, *preserved]
    return {
        "given": given,
        "paths": _tables_in(Path(draft.config).parent),
        "columns": list(dict.fromkeys(map(str, [*columns, *named]))),
        "sent": sent,
        "preserved": preserved,
        "policies": get_args(Input.model_fields["duplicates"].annotation),
    }


def _chosen(names: list[str], wanted: str) -> str:
    return wanted if wanted in names else next(iter(names), "")


def _categories(node: Any) -> list[dict[str, Any]]:
    if isinstance(node, dict):
        return [{"label": label, "definition": text} for label, text in node.items()]
    return [item if isinstance(item, dict) else {"label": item} for item in _list(node)]


def codebook(draft: Draft, wanted: str) -> dict[str, Any]:
    names = draft.named("codebook")
    file = _chosen(names, wanted)
    book = draft.content(file) if file else {}
    variables = []
    for name, entry in _mapping(book.get("variables")).items():
        given = _mapping(entry)
        variables.append(
            {
                "name": name,
                "given": given,
                "type": str(given.get("type") or "nominal").lower(),
                "definition_key": next((k for k in DEFINITION_KEYS if k in given), "definition"),
                "categories": _categories(given.get("categories")),
                "by_label": isinstance(given.get("categories"), dict),
            }
        )
    values = {"book": book, "variables": variables, "types": get_args(Type)}
    unused = (f"variable_{number}" for number in count(len(variables) + 1))
    new = next(name for name in unused if name not in _mapping(book.get("variables")))
    return values | {"names": names, "file": file, "new_variable": new}


def model(draft: Draft, _: str) -> dict[str, Any]:
    config = draft.content(draft.config)
    providers = {name: _mapping(one) for name, one in _mapping(config.get("providers")).items()}
    return {
        "providers": providers,
        "kinds": get_args(Kind),
        "task": _mapping(config.get("task")),
        "budget": _mapping(config.get("budget")),
    }


def prompts(draft: Draft, _: str) -> dict[str, Any]:
    texts = {name: draft.file(name).text for name in draft.named("system_file", "user_file")}
    return {"texts": texts, "fields": list(_sent(draft))}


def files(draft: Draft, wanted: str) -> dict[str, Any]:
    names = [draft.config, *draft.named(*TEXT_KEYS)]
    file = _chosen(names, wanted)
    return {"names": names, "file": file, "text": draft.file(file).text}


def write_out_prompts(draft: Draft) -> None:
    """Put the default wording in files, word for word, so that no stored answer is lost."""
    with draft.study() as study:
        protocol = next(iter(study.protocols.values()), None)
        if not protocol:
            raise StudyError("This study asks no model, so it has no prompt.")
        user = default_user_prompt(study, protocol)
    for key, name, text in (
        ("system_file", "system.txt", defaults.SYSTEM),
        ("user_file", "user.txt", user),
    ):
        path = study.folder / name
        draft.put("prompt", key, value=name)
        if not path.exists():
            draft.apply(Edit(str(path), (), text))


TABS: dict[str, Callable[[Draft, str], dict[str, Any]]] = {
    tab.__name__: tab for tab in (table, codebook, model, prompts, files)
}
