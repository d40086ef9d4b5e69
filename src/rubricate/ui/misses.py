"""The model's errors on the dev rows. Only `results/tuning/` is read, which has no holdout row."""

import csv
from pathlib import Path
from typing import Any

from rubricate.steps.freshness import plan_is_fresh
from rubricate.study.model import Run, Study
from rubricate.ui.draft import Draft
from rubricate.ui.views import Visit, get, post

MOST_SHOWN = 200
NOT_TEXT = ("protocol", "record_id", "gold", "predicted", "status", "protocol_id")

Row = dict[str, str]


def _read(path: Path) -> list[Row]:
    csv.field_size_limit(2**31 - 1)
    try:
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))
    except FileNotFoundError:
        return []


def _codebook(study: Study, protocol: str) -> str | None:
    name = study.protocols[protocol].codebook_file if protocol in study.protocols else None
    return name and str(study.folder / name)


def _is_stale(study: Study, table: Path) -> bool:
    plans = [run for run in study.tuned if isinstance(run, Run)]
    return not all(
        plan_is_fresh(study, run)
        and (run.folder / "plan.json").stat().st_mtime_ns <= table.stat().st_mtime_ns
        for run in plans
    )


@get("/errors")
def page(visit: Visit) -> str:
    study = visit.workspace.study()
    gold, folder = study.config.gold, study.results / "tuning"
    scores = {name: _read(folder / name / "table.csv") for name in (gold.fields if gold else [])}
    fields = [name for name, table in scores.items() if table]
    if not (fields and study.config.tuning):
        return visit.html("errors_none", has_gold=bool(gold))
    field = visit.text("field") if visit.text("field") in fields else fields[0]
    table = scores[field]
    chosen = next((row for row in table if row["name"] == visit.text("protocol")), table[0])
    confusion, errors = (
        [row for row in _read(folder / field / name) if row["protocol"] == chosen["protocol"]]
        for name in ("confusion.csv", "errors.csv")
    )
    cell = (visit.text("gold"), visit.text("predicted")) if "gold" in visit.given else None
    shown = [row for row in errors if cell in (None, (row["gold"], row["predicted"]))]
    counts = {(row["gold"], row["predicted"]): int(row["n"]) for row in confusion}
    return visit.html(
        "errors",
        fields=fields,
        field=field,
        table=table,
        chosen=chosen,
        counts=counts,
        worst=max([n for (true, said), n in counts.items() if true != said] + [1]),
        truths=list(dict.fromkeys(true for true, _ in counts)),
        guesses=list(dict.fromkeys(said for _, said in counts)),
        cell=cell,
        total=len(shown),
        errors=[
            row | {"texts": [text for name, text in row.items() if name not in NOT_TEXT]}
            for row in shown[:MOST_SHOWN]
        ],
        is_stale=_is_stale(study, folder / field / "table.csv"),
        codebook=_codebook(study, chosen["name"]),
    )


@post("/errors/tune")
def tune(visit: Visit) -> dict[str, Any]:
    study, draft = visit.workspace.study(), Draft(visit.workspace)
    if not study.config.tuning:
        # A study with `tuning` has no runs but those that it lists.
        if not study.config.runs:
            names = study.config.protocols or study.config.providers
            draft.put("runs", value={name: {"protocol": name} for name in names})
        draft.put("tuning", value={"split": "dev"})
        draft.save()
    visit.workspace.workflow.start()
    return {"go": visit.url("/run")}
