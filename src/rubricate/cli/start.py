"""Starting a study, and checking it."""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from rubricate.cli.app import Configfile, app, chosen


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make a working study, with the example in it."""
    from rubricate.steps.init import copy_example

    copy_example(folder)
    print(f"Made a study in {folder}. Next:\n  cd {quote(str(folder))}\n  snakemake --cores 2")


@app.command()
def check(configfile: Configfile = None) -> None:
    """Find every problem in config and data; show the first prompt and the cost."""
    from rubricate.reports.review import first_prompt
    from rubricate.steps.check import current_plans
    from rubricate.steps.offer import Offer
    from rubricate.study.load import load_leniently

    study, problems = load_leniently(chosen(configfile))
    runs = list(study.runs.values())
    with current_plans(study, runs, problems) as plans:
        for protocol, plan in {run.protocol.name: plans[run.name] for run in runs}.items():
            for part, text in first_prompt(plan).items():
                print(f"--- {protocol}: {part}\n{text}\n")
        offer = Offer(study, runs, plans)
        for item in offer.items:
            print(*item.lines(), sep="\n")
        offer.refuse_unknown_prices()
    act = "rubricate approve" if offer.paid else "snakemake --cores 2"
    print(f"\nNo problems found. Next: {act}{study.config_flag}")
