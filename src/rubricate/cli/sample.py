"""Drawing rows for human coding."""

from pathlib import Path
from typing import Annotated

import typer

from rubricate.cli.app import Configfile, app, open_study
from rubricate.errors import StudyError


@app.command()
def sample(
    size: Annotated[int | None, typer.Argument(metavar="[N]", min=1, help="Rows to draw.")] = None,
    width: Annotated[
        float | None,
        typer.Option(help="In place of N: say how many rows give intervals this wide, as 0.1."),
    ] = None,
    stratify: Annotated[
        bool, typer.Option("--stratify", help="Draw more of the model's rare labels.")
    ] = False,
    run: Annotated[str | None, typer.Option(help="The run whose rows and labels to use.")] = None,
    field: Annotated[str | None, typer.Option(help="The answer field to go by.")] = None,
    accuracy: Annotated[float, typer.Option(help="The model's accuracy, for planning.")] = 0.85,
    out: Annotated[Path | None, typer.Option(help="The sheet to write: .xlsx or .csv.")] = None,
    seed: Annotated[int | None, typer.Option(help="By default evaluation.random_seed.")] = None,
    configfile: Configfile = None,
) -> None:
    """Draw rows for human coding, record their probabilities and write a blind sheet."""
    from rubricate.steps.acts.frame import Frame, Planner
    from rubricate.steps.acts.sample import draw
    from rubricate.store.store import Store

    if (size is None) == (width is None):
        raise StudyError(
            "Give the number of rows, as in: rubricate sample 200. "
            "Or ask how many are needed: rubricate sample --width 0.1"
        )
    for name, share in ("width", width), ("accuracy", accuracy):
        if share is not None and not 0 < share <= 1:
            raise StudyError(f"--{name} takes a share above 0 and at most 1, such as 0.1 for 10%.")
    study = open_study(configfile)
    if width is not None:
        print(*Planner(Frame(study, run, field, stratify), accuracy).advice(width), sep="\n")
    elif size is not None:
        with Store(study.root).lock("sample"):
            frame = Frame(study, run, field, stratify)
            planner = Planner(frame, accuracy)
            print(*draw(frame, size, seed, out), *planner.outlook(size), sep="\n")
