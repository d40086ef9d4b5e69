"""Approving, starting, following and cancelling the work, and its report."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from rubricate.errors import StudyError
from rubricate.steps.acts import amend
from rubricate.steps.guard import lock_by_name
from rubricate.steps.signature import file_states
from rubricate.store.store import Store
from rubricate.ui import review
from rubricate.ui.access import SANDBOX
from rubricate.ui.views import Visit, get, post

REPORT = Path("results/report.html")


class Approval(msgspec.Struct):
    runs: list[str]
    max_usd: str = ""
    mark: str | None = None


def _counted(visit: Visit, count: Callable[[Path | None], dict[str, Any]]) -> dict[str, Any]:
    workspace, study = visit.workspace, visit.workspace.study()
    store, runs = Store(study.root), study.runs.values()
    files = [*study.data_files(runs), store.path, store.private_path("approvals")]
    files += [run.folder / "run_reports" for run in runs]
    version = [study.config, file_states(study, files)]
    return workspace.remembered(
        count.__name__, version, lambda: workspace.worker.call(count, workspace.configfile)
    )


@get("/run")
def page(visit: Visit) -> str:
    visit.workspace.study()
    return visit.html("run")


@get("/run/workflow")
def workflow(visit: Visit) -> dict[str, Any]:
    child, report = visit.workspace.workflow, visit.workspace.root / REPORT
    link = visit.url("/report.html", token=visit.tokens.report) if report.exists() else None
    return {"state": child.state, "output": child.output(), "report": link}


@get("/run/status")
def status(visit: Visit) -> dict[str, Any]:
    return {"html": visit.html("run_status", **_counted(visit, review.status))}


@get("/run/review")
def left_to_buy(visit: Visit) -> dict[str, Any]:
    return {"html": visit.html("run_review", **_counted(visit, review.review))}


@post("/run/approve")
def approve(visit: Visit) -> dict[str, Any]:
    workspace, asked = visit.workspace, visit.parse(Approval)
    try:
        usd = float(asked.max_usd) if asked.max_usd.strip() else None
    except ValueError:
        usd = math.nan
    if usd is not None and not 0 <= usd < math.inf:
        raise StudyError("The limit is a sum of dollars, such as 5 or 0.50.")
    if not asked.runs:
        raise StudyError("Tick the runs to approve.")
    return workspace.worker.call(review.approve, workspace.configfile, asked.runs, usd, asked.mark)


@post("/run/start")
def start(visit: Visit) -> dict[str, Any]:
    visit.workspace.workflow.start()
    return {}


@post("/run/stop")
def stop(visit: Visit) -> dict[str, Any]:
    visit.workspace.workflow.stop()
    return {}


@post("/run/cancel")
def cancel(visit: Visit) -> dict[str, Any]:
    """Live calls end only with the workflow, so that is stopped first."""
    study = visit.workspace.study()
    runs = study.find_runs([visit.text("run")])
    visit.workspace.workflow.stop()
    return {"lines": list(amend.cancel(study, runs))}


@post("/run/retry")
def retry(visit: Visit) -> dict[str, Any]:
    study = visit.workspace.study()
    return {"lines": list(amend.retry(study, study.find_runs([visit.text("run")])))}


@post("/run/lock")
def lock(visit: Visit) -> dict[str, Any]:
    lock_by_name(visit.workspace.study(), visit.text("protocol"))
    return {"lines": [f'"{visit.text("protocol")}" is locked as it is now.']}


@get("/report.html")
def report(visit: Visit) -> web.StreamResponse:
    path = visit.workspace.root / REPORT
    if not (path.is_file() and visit.workspace.holds(path)):
        raise web.HTTPNotFound(text="There is no report yet. Start the workflow.")
    return web.FileResponse(path, headers=SANDBOX)
