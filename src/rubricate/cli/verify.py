"""Checking files against their hashes."""

from pathlib import Path
from typing import Annotated

import typer

from rubricate.cli.app import Configfile, app
from rubricate.errors import StudyError


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    rebuilt: Annotated[
        Path | None,
        typer.Option(metavar="RESULTS", help="Also compare a package's tables with these."),
    ] = None,
    configfile: Configfile = None,
) -> None:
    """Check a study or a replication package against its hashes. None of its code is run."""
    from rubricate.files import sha256_of
    from rubricate.reports.checksums import RESULT_SUMS, SUMS
    from rubricate.reports.package import verify as checks

    if checks.is_package(folder):
        problems = checks.package_problems(folder) or checks.store_problems(folder)
        _refuse(problems, "This package is not as it was built. Get a new copy of it.")
        if rebuilt:
            count, problems = checks.rebuilt_problems(folder, rebuilt)
            _refuse(problems, f"{len(problems):,} of {count:,} tables were not reproduced.")
            print(f"All {count:,} rebuilt tables equal the deposited ones.")
        else:
            print(f"The package is intact. The SHA-256 of {SUMS} is {sha256_of(folder / SUMS)}.")
        return
    has_tables = (folder / "results" / RESULT_SUMS).exists()
    if rebuilt or not (has_tables or (folder / "store").is_dir()):
        kind = "replication package" if rebuilt else "store, results or replication package"
        raise StudyError(f"{folder.resolve()} holds no {kind}. Name the folder that does.")
    stored, built = checks.store_problems(folder), checks.results_problems(folder)
    remedies = ["Restore the store's files from git or a backup."] * bool(stored)
    remedies += ["Delete results/ and run snakemake, which rebuilds it from the store."] * bool(
        built
    )
    _refuse(stored + built, " ".join(remedies))
    print(
        "The store is intact" + (", and the tables are as they were built." if has_tables else ".")
    )


def _refuse(problems: list[str], conclusion: str) -> None:
    if problems:
        raise StudyError(*problems, conclusion)
