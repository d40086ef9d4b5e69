"""Blind coding. These views answer with the codebook, the sent cells and the coder's own labels."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

import msgspec
from aiohttp import web

from rubricate.errors import StudyError
from rubricate.study.codebook import fold
from rubricate.study.gold_tables import ADJUDICATED
from rubricate.study.model import Study
from rubricate.study.tables import as_text
from rubricate.ui import queues
from rubricate.ui.coding_table import PATH, CodingTable, coder_name
from rubricate.ui.questions import Answer, codebook_of, questions_of
from rubricate.ui.views import Visit, get, post

RANDOM_ROWS = 200


class Saved(msgspec.Struct):
    id: str
    answers: dict[str, Answer] = {}
    note: str | None = None


def _coder(visit: Visit) -> str:
    name = coder_name(visit.text("coder"))
    if fold(name) == ADJUDICATED:
        raise StudyError(f'"{name}" marks final labels. Give your own name.')
    return name


@get("/code")
def page(visit: Visit) -> str:
    study = visit.workspace.study()
    if "coder" not in visit.given:
        link = visit.url("/code", token=visit.tokens.coder)
        sets = queues.offered(study)
        sizes = {"size": RANDOM_ROWS, "most": queues.MOST_RANDOM}
        return visit.html("code_start", sets=sets, link=link, token=visit.text("token"), **sizes)
    query = {"coder": _coder(visit), "set": visit.text("set"), "size": visit.text("size")}
    return desk(visit, study, "code", query)


def desk(visit: Visit, study: Study, section: str, query: dict[str, str]) -> str:
    questions = questions_of(study)
    if not questions:
        raise StudyError("The schema has no field that a person could code here.")
    shown = {"questions": questions, "codebook": codebook_of(study), "table": study.folder / PATH}
    return visit.html("desk", page=section, query=query, **shown)


@get("/code/queue")
def queue(visit: Visit) -> dict[str, Any]:
    workspace, coder, study = visit.workspace, _coder(visit), visit.workspace.study()
    size = visit.number("size", RANDOM_ROWS)
    ids = queues.queue(workspace, study, visit.text("set"), size)
    own = CodingTable(workspace, study).entries(coder)
    elsewhere = _labelled_by(visit, study, coder) - own.keys()
    return {
        "rows": [
            {"id": id_} | (asdict(own[id_]) if id_ in own else {})
            for id_ in ids
            if id_ not in elsewhere
        ]
    }


def _labelled_by(visit: Visit, study: Study, coder: str) -> set[str]:
    """A second label from one coder, in another table, would make the gold set invalid."""
    ids: set[str] = set()
    if not study.config.gold or study.config.gold.path == [PATH]:
        return ids
    with suppress(StudyError):
        gold = queues.current_gold(visit.workspace, study)
        for name, labels in (pair for field in gold.fields for pair in gold.coders(field).items()):
            if fold(name) == fold(coder):
                ids.update(gold.ids.filter(labels.is_valid()).to_pylist())
    return ids


def _row(visit: Visit, study: Study) -> dict[str, str | None]:
    rows = visit.workspace.rows(study)
    row = rows.whole.slice(rows.position(visit.text("id")), 1)
    return {name: as_text(row[name])[0].as_py() for name in row.column_names}


@get("/code/text")
def text(visit: Visit) -> dict[str, Any]:
    study = visit.workspace.study()
    row, table = _row(visit, study), study.config.input
    file = table.attachment and visit.workspace.rows(study).files.get(
        row[table.attachment.column] or ""
    )
    return {
        "cells": [[column, row[column] or ""] for column in table.fields_sent.values()],
        "file": file
        and {"url": visit.url("/code/file", id=visit.text("id")), "type": file.media_type},
    }


@get("/code/file")
def attachment(visit: Visit) -> web.StreamResponse:
    study = visit.workspace.study()
    settings, folder = study.config.input.attachment, study.attachment_folder
    name = settings and _row(visit, study)[settings.column]
    if not (folder and name and (file := visit.workspace.rows(study).files.get(name))):
        raise StudyError("This row has no file.")
    return web.FileResponse(folder / name, headers={"Content-Type": file.media_type})


def save(visit: Visit, coder: str) -> dict[str, Any]:
    saved, study = visit.parse(Saved), visit.workspace.study()
    visit.workspace.rows(study).position(saved.id)
    CodingTable(visit.workspace, study).save(coder, saved.id, saved.answers, saved.note)
    return {}


@post("/code/answer")
def answer(visit: Visit) -> dict[str, Any]:
    return save(visit, _coder(visit))
