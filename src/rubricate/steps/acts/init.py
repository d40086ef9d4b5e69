"""A new study's folder."""

import shutil
from pathlib import Path

from rubricate import BUNDLE
from rubricate.errors import StudyError
from rubricate.files import write_text

SNAKEFILE = """import rubricate


include: rubricate.WORKFLOW


rule study:
    default_target: True
    input:
        rules.all.input,
"""
IGNORED = "/results/\n/logs/\n.snakemake/\n.rubricate/\n__pycache__/\n"
FILES = ("Snakefile", "config", "profiles")


def refuse_taken(folder: Path) -> None:
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise StudyError(f"{folder / taken[0]} exists already. Choose a new folder for the study.")


def scaffold(folder: Path) -> None:
    """All of a study but its `config/`."""
    refuse_taken(folder)
    shutil.copytree(
        BUNDLE / "workflow" / "profiles", folder / "profiles", copy_function=shutil.copyfile
    )
    write_text(folder / "Snakefile", SNAKEFILE)
    with (folder / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write(f"\n{IGNORED}" if ignored.tell() else IGNORED)


def copy_example(folder: Path) -> None:
    scaffold(folder)
    shutil.copytree(BUNDLE / "config", folder / "config", copy_function=shutil.copyfile)
