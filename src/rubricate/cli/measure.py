"""Deciding what may see the holdout."""

from typing import Annotated

import typer

from rubricate.cli.app import Configfile, app, open_study


@app.command()
def lock(
    protocol: Annotated[str, typer.Argument(metavar="PROTOCOL")], configfile: Configfile = None
) -> None:
    """Allow a protocol, as it is now, one more look at the holdout."""
    from rubricate.steps.guard import lock_by_name

    study = open_study(configfile)
    state = "is locked" if lock_by_name(study, protocol) else "was already locked"
    naming = "" if protocol in study.config.validation else "name it under `validation`, then "
    print(
        f'"{protocol}" {state} as it is now. Next: {naming}snakemake --cores 2{study.config_flag}'
    )
