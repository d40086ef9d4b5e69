"""The browser app."""

from typing import Annotated

import typer

from rubricate.cli.app import Configfile, app, chosen


@app.command()
def ui(
    port: Annotated[
        int, typer.Option(min=0, max=65535, show_default=False, help="By default, any free one.")
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    configfile: Configfile = None,
) -> None:
    """Set up, run, code and adjudicate in a browser. In an empty folder, start a study."""
    from rubricate.ui.server import serve

    serve(chosen(configfile), port, not no_browser)
