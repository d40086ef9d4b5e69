"""Making a study from an uploaded table."""

import shutil
from pathlib import Path
from typing import Any

from aiohttp import web

from rubricate.errors import StudyError
from rubricate.files import replacing
from rubricate.steps.acts.init import copy_example, refuse_taken
from rubricate.steps.acts.proposal import propose
from rubricate.steps.acts.starter import Choices, split_labels, start_from
from rubricate.store.store import Store
from rubricate.study.tables import Source
from rubricate.study.tables.source import SUFFIXES
from rubricate.ui.views import Visit, get, post, routes, visit_of

ROWS_SHOWN = 4


@get("/")
def home(visit: Visit) -> str | web.Response:
    if visit.workspace.config_path.exists():
        return web.Response(status=302, headers={"Location": visit.url("/setup")})
    return visit.html("start")


def _file_name(visit: Visit) -> str:
    name = visit.text("name")
    if not name.isprintable() or name.startswith(".") or {"/", "\\", ":"} & set(name):
        raise StudyError(f'"{name}" cannot be the name of a table. Rename the file.')
    if Source(Path(name)).suffix not in SUFFIXES:
        raise StudyError(f"{name}: this is no table. Its name must end in {', '.join(SUFFIXES)}.")
    return name


def _uploads(visit: Visit) -> Path:
    return Store(visit.workspace.root).private("uploads")


@routes.post("/start/upload")
async def upload(request: web.Request) -> web.Response:
    """Into the study's data if there is a study, and else beside it until it is made."""
    visit = visit_of(request)
    config, name = visit.workspace.config_path, _file_name(visit)
    path = config.parent / "data" / name if config.exists() else _uploads(visit) / name
    if not visit.workspace.holds(path):
        raise StudyError(f"{path.parent} leads out of the study. Copy the table there yourself.")
    if config.exists() and path.exists():
        raise StudyError(f"{path} exists already. Choose it from the list, or rename your file.")
    with replacing(path) as scratch, scratch.open("wb") as file:
        async for block in request.content.iter_any():
            file.write(block)
    return web.json_response({"name": name, "path": f"data/{name}"})


def _uploaded(visit: Visit) -> Source:
    return Source(
        _uploads(visit) / _file_name(visit),
        encoding=visit.text("csv_encoding").strip() or None,
        sheet=visit.text("sheet").strip() or None,
    )


@post("/start/columns")
def columns(visit: Visit) -> dict[str, Any]:
    proposal = propose(_uploaded(visit))
    head = proposal.head.slice(0, ROWS_SHOWN).to_pylist()
    return {"html": visit.html("start_columns", proposal=proposal, head=head)}


@post("/start/create")
def create(visit: Visit) -> dict[str, Any]:
    root, source = visit.workspace.root, _uploaded(visit)
    refuse_taken(root)
    choices = Choices(
        visit.text("id_column") or None,
        [str(column) for column in visit.given.get("text_columns", [])],
        visit.text("variable").strip() or "label",
        split_labels(visit.text("labels")),
    )
    if not choices.text_columns:
        raise StudyError("Tick the column that holds the text.")
    if len(choices.labels) < 2:
        raise StudyError("Give at least two labels, one on each line.")
    start_from(root, source, propose(source).columns, choices)
    shutil.rmtree(_uploads(visit))
    return {"go": visit.url("/setup", tab="codebook")}


@post("/start/example")
def example(visit: Visit) -> dict[str, Any]:
    copy_example(visit.workspace.root)
    return {"go": visit.url("/setup", tab="codebook")}
