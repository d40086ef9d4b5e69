"""Deciding what is bought."""

import math
from typing import Annotated

import typer

from rubricate.cli.app import Configfile, app, open_study
from rubricate.errors import StudyError

Run = Annotated[str, typer.Argument(metavar="RUN", help="A run, `tuning` or `validation`.")]
Segments = Annotated[
    str | None, typer.Option(help="Only these segments: 0:2 is the first two, 2: the rest.")
]


@app.command()
def approve(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="By default, all.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    segments: Segments = None,
    max_usd: Annotated[float | None, typer.Option(help="Stop before spending more.")] = None,
    configfile: Configfile = None,
) -> None:
    """Show what is left to buy, and allow it."""
    from rubricate.steps.acts.offer import Offer, parse_segments
    from rubricate.steps.check import current_plans

    if max_usd is not None and not 0 <= max_usd < math.inf:
        raise StudyError("--max-usd takes a sum of dollars, such as 5 or 0.50.")
    study = open_study(configfile)
    named, numbers = study.find_runs(runs or []), parse_segments(segments)
    with current_plans(study, named) as plans:
        offer = Offer(study, named, plans, numbers)
        print(*offer.lines(), sep="\n")
        offer.refuse_unknown_prices()
        if offer.paid:
            print("", *offer.terms(max_usd), sep="\n")
            if not yes and not typer.confirm("Approve?"):
                raise StudyError("Nothing was approved.")
            offer.approve(max_usd)
    outcome = "Approved." if offer.paid else "Nothing needs approval."
    print(f"{outcome} Next: snakemake --cores 2{study.config_flag}")


@app.command()
def cancel(run: Run, segments: Segments = None, configfile: Configfile = None) -> None:
    """Cancel a run's batches, keep its finished answers and withdraw its approval."""
    from rubricate.steps.acts import amend
    from rubricate.steps.acts.offer import parse_segments

    study = open_study(configfile)
    for line in amend.cancel(study, study.find_runs([run]), parse_segments(segments)):
        print(line)


@app.command()
def retry(run: Run, configfile: Configfile = None) -> None:
    """Grant a run's failed rows new attempts."""
    from rubricate.steps.acts import amend

    study = open_study(configfile)
    for line in amend.retry(study, study.find_runs([run])):
        print(line)
