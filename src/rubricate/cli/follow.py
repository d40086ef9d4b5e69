"""Following a study: its status and the researcher's log."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from rubricate.cli.app import Configfile, app, open_study
from rubricate.errors import dollars

MOST_CALLS_SHOWN = 50


@app.command()
def status(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    configfile: Configfile = None,
) -> None:
    """Show rows done, failed and pending, batches, money, failed calls and notes."""
    from rubricate.steps.acts.status import study_status

    study = open_study(configfile)
    imported = [name for name in study.imported if run in (None, name)]
    runs = [] if run in study.imported else study.find_runs([run] if run else [])
    standing = study_status(study, runs, imported=imported)
    print(json.dumps(standing, indent=2) if as_json else "\n".join(_study_lines(standing)))


def _study_lines(standing: dict[str, Any]) -> Iterator[str]:
    for run in standing["runs"]:
        yield from _run_lines(run)
    for batch in standing["other_open_batches"]:
        yield f"{batch['run']} (no longer in the config):"
        yield from _batch_lines(batch)
    money = standing["money"]
    budget = (
        "" if money["budget_usd"] is None else f", of a budget of {dollars(money['budget_usd'])}"
    )
    yield f"\nMoney: {_spending(money)}{budget}"
    if standing["protocols"]:
        yield "\nStored versions of protocols:"
    for version in standing["protocols"]:
        yield "  {protocol}  {version}  first asked {first_asked}".format(**version)
    if standing["notes"]:
        yield "\nNotes:"
    yield from (f"  {_note_line(note)}" for note in standing["notes"])


def _spending(money: dict[str, Any]) -> str:
    reserved = f", {dollars(money['reserved_usd'])} reserved" if money["reserved_usd"] else ""
    return f"{dollars(money['spent_usd'])} spent{reserved}"


def _run_lines(run: dict[str, Any]) -> Iterator[str]:
    counts = ", ".join(f"{run[name]:,} {name}" for name in ("done", "failed", "pending"))
    blank = f", {run['blank']:,} blank" if run["blank"] else ""
    yield f"{run['run']}: {run['state']}. {run['rows']:,} rows: {counts}{blank}. {_spending(run)}"
    for segment in run["segments"] if len(run["segments"]) > 1 else []:
        yield (
            "  segment {segment}: {answered:,} of {answers:,} answered, {in_batch:,} in a batch, "
            "{unapproved:,} not approved"
        ).format(**segment)
    for batch in run["batches"]:
        yield from _batch_lines(batch)
    for call in run["failed_calls"][:MOST_CALLS_SHOWN]:
        facts = (f"{key} {value}" for key, value in call.items() if value and key != "message")
        yield f"  failed call: {', '.join(facts)}: {call['message']}"
    if (more := len(run["failed_calls"]) - MOST_CALLS_SHOWN) > 0:
        yield f"  and {more:,} more failed calls, which --json lists"
    yield from (f"  {problem}" for problem in run["problems"])


def _batch_lines(batch: dict[str, Any]) -> Iterator[str]:
    counts = "".join(f", {count:,} {name}" for name, count in batch["counts"].items() if count)
    yield (
        f"  batch of segment {batch['segment']} ({batch['id'] or 'no id'}): {batch['state']}; "
        f"{batch['requests']:,} requests{counts}. {batch['message']}"
    ).rstrip()
    if "warning" in batch:
        yield f"    Warning: {batch['warning']}"


def _note_line(note: dict[str, Any]) -> str:
    return "{timestamp}  {author}  {run}: {message}".format(**note)


@app.command()
def note(
    run: Annotated[str, typer.Argument(metavar="RUN")],
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    configfile: Configfile = None,
) -> None:
    """Add a note on a run to the study's log."""
    from rubricate.store.notes import add_note
    from rubricate.store.store import Store

    study = open_study(configfile)
    if run not in study.imported:
        study.find_runs([run])
    add_note(Store(study.root), run, text)
    print("Noted.")


@app.command()
def notes(
    every_run: Annotated[bool, typer.Option("--all", help="List runs without notes too.")] = False,
    configfile: Configfile = None,
) -> None:
    """Show the study's log."""
    import msgspec

    from rubricate.store.notes import read_notes
    from rubricate.store.store import Store

    study = open_study(configfile)
    written = read_notes(Store(study.root))
    lines = [_note_line(msgspec.to_builtins(note)) for note in written]
    if every_run:
        noted = {note.run for note in written}
        lines += [
            f"{name}: no notes" for name in [*study.runs, *study.imported] if name not in noted
        ]
    print("\n".join(lines) or "There are no notes.")
