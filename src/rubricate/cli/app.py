"""What all commands share. Each imports what it needs when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rubricate import __version__

if TYPE_CHECKING:
    from rubricate.study.model import Study

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Configfile = Annotated[
    Path | None,
    typer.Option("--configfile", "-c", help="The study's config, if not config/config.yaml."),
]
_before_command: dict[str, Path | None] = {}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rubricate {__version__}")
        raise typer.Exit


@app.callback()
def rubricate(
    configfile: Configfile = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Code the rows of a table with language models.

    These commands are the acts that build no file. After any of them, `snakemake --cores 2` does
    the rest.
    """
    _before_command["configfile"] = configfile


def chosen(configfile: Path | None) -> Path | None:
    """`--configfile` may stand before the command or after it."""
    return configfile or _before_command.get("configfile")


def open_study(configfile: Path | None) -> "Study":
    from rubricate.study.load import load_study

    return load_study(chosen(configfile))
