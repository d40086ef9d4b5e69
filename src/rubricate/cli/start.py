"""Starting a study, and checking it."""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from rubricate.cli.app import Configfile, app, chosen
from rubricate.errors import StudyError, listed

STAND_IN_LABELS = ["positive", "negative", "neutral"]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    table: Annotated[
        Path | None,
        typer.Option("--from", metavar="TABLE", help="Your table, or a folder of text files."),
    ] = None,
    labels: Annotated[
        str | None, typer.Option(help="The labels, with commas between them. Else it asks.")
    ] = None,
    variable: Annotated[str, typer.Option(help="What the labels are of, such as topic.")] = "label",
    id_column: Annotated[
        str | None, typer.Option("--id", help="The column of ids, if not the proposed one.")
    ] = None,
    text_columns: Annotated[
        list[str] | None, typer.Option("--text", help="A column to send. May be repeated.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    csv_encoding: Annotated[str | None, typer.Option(help="Such as cp1252, if not UTF-8.")] = None,
) -> None:
    """Make a working study: the example, or a start on your own table."""
    from rubricate.steps.acts.init import copy_example, refuse_taken

    refuse_taken(folder)
    if table:
        from rubricate.steps.acts.proposal import propose
        from rubricate.steps.acts.starter import Choices, split_labels, start_from
        from rubricate.study.tables import Source

        source = Source(table, encoding=csv_encoding, sheet=sheet)
        proposal = propose(source)
        texts = text_columns or [proposal.text_column]
        ids = id_column or proposal.id_column
        print(f"Text: {listed(texts)} (change with --text)")
        print(f"Ids: {ids or 'made from the text'} (change with --id)")
        named = split_labels(_ask_labels() if labels is None else labels)
        choices = Choices(ids, texts, variable, named or STAND_IN_LABELS)
        rows = start_from(folder, source, proposal.columns, choices)
        advice = "Define them" if named else "They are stand-ins: put your own"
        print(f"Labels: {listed(choices.labels)}. {advice} in {folder / 'config/codebook.yaml'}.")
        print(f"Copied {rows:,} rows to {folder / 'config/data'}.")
    elif labels or id_column or text_columns or sheet or csv_encoding or variable != "label":
        raise StudyError("These options describe a table of your own. Name it with --from TABLE.")
    else:
        copy_example(folder)
    print(f"Made a study in {folder}. Next:\n  cd {quote(str(folder))}\n  snakemake --cores 2")


def _ask_labels() -> str:
    try:
        return input("Labels, with commas between them: ")
    except EOFError:
        print()
        return ""


@app.command()
def check(configfile: Configfile = None) -> None:
    """Find every problem in config and data; show the first prompt and the cost."""
    from rubricate.reports.review import first_prompt
    from rubricate.steps.acts.offer import Offer
    from rubricate.steps.check import current_plans
    from rubricate.study.load import load_leniently

    study, problems = load_leniently(chosen(configfile))
    runs = list(study.runs.values())
    with current_plans(study, runs, problems) as plans:
        for protocol, plan in {run.protocol.name: plans[run.name] for run in runs}.items():
            for part, text in first_prompt(plan).items():
                print(f"--- {protocol}: {part}\n{text}\n")
        offer = Offer(study, runs, plans)
        print(*offer.lines(), sep="\n")
        offer.refuse_unknown_prices()
    act = "rubricate approve" if offer.paid else "snakemake --cores 2"
    print(f"\nNo problems found. Next: {act}{study.config_flag}")
