"""Editing the config, the codebook and the prompts, beside a preview of what they yield."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from rubricate.errors import Problems, StudyError
from rubricate.ui import forms
from rubricate.ui.draft import TEXT_KEYS, Draft, Edit, File
from rubricate.ui.preview import preview
from rubricate.ui.views import Visit, get, post


class Form(msgspec.Struct):
    """The files as the page got them, and what has been typed since."""

    files: dict[str, File] = {}
    edits: list[Edit] = []
    tab: str = "table"
    file: str = ""
    act: str = ""
    protocol: str = ""
    row: str | int = 0


def _draft(visit: Visit, form: Form) -> Draft:
    draft = Draft(visit.workspace, form.files)
    for edit in form.edits:
        forms.apply(draft, edit)
    # The others are read again, in case they were changed elsewhere.
    draft.files = {name: file for name, file in draft.files.items() if file.is_edited}
    return draft


def _located(draft: Draft, problem: str) -> dict[str, str]:
    """With the file and key that the problem names, as the form's `data-key` has them."""
    for name in [draft.config, *draft.named(*TEXT_KEYS)]:
        if found := re.match(rf"{re.escape(name)}(?:, line \d+)?: (?:([\w.-]+): )?(.*)", problem):
            key = (found[1] or "").split(".")
            with suppress(StudyError, LookupError, ValueError, TypeError):
                key[1] = str(list(draft.content(name)["variables"]).index(key[1]))
            short = found[2] if found[1] else problem.removeprefix(f"{name}, ")
            return {"text": problem, "short": short, "key": f"{name}|{'.'.join(key)}."}
    return {"text": problem, "short": problem, "key": ""}


def _fields(visit: Visit, draft: Draft, form: Form) -> dict[str, Any]:
    tab = form.tab if form.tab in forms.TABS else "table"
    try:
        values = forms.TABS[tab](draft, form.file)
    except StudyError:
        # Fields cannot show what is not YAML.
        tab, values = "files", forms.TABS["files"](draft, form.file)
    return {
        "html": visit.html(f"setup_{tab}", config=draft.config, **values),
        "tab": tab,
        "file": values.get("file", ""),
        "files": msgspec.to_builtins(draft.files),
        "edited": bool(draft.edited),
    }


@get("/setup")
def page(visit: Visit) -> str:
    return visit.html("setup")


@post("/setup/fields")
def fields(visit: Visit) -> dict[str, Any]:
    form = visit.parse(Form)
    draft = _draft(visit, form)
    if form.act == "own prompts":
        forms.write_out_prompts(draft)
    elif form.act == "save":
        draft.save()
    return _fields(visit, draft, form)


@post("/setup/check")
def check(visit: Visit) -> dict[str, Any]:
    form, problems, html = visit.parse(Form), Problems(), ""
    draft = Draft(visit.workspace)
    with problems.gather():
        draft = _draft(visit, form)
        with draft.study() as study:
            rows, names = visit.workspace.rows(study), list(study.protocols)
            if names:
                name = form.protocol if form.protocol in names else names[0]
                shown = preview(study, rows, study.protocols[name], form.row, problems)
                html = visit.html("setup_preview", protocols=names, protocol=name, **shown)
    return {"html": html, "found": [_located(draft, one) for one in dict.fromkeys(problems)]}
