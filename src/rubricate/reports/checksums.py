"""Lists of files with their hashes, in the format of `sha256sum`."""

import os
from collections.abc import Iterable
from pathlib import Path

from rubricate.errors import StudyError
from rubricate.files import replacing, sha256_of
from rubricate.study.model import Study

SUMS = "SHA256SUMS"
RESULT_SUMS = ".tables.sha256"


def write_sums(path: Path, files: Iterable[Path]) -> None:
    names = sorted(file.relative_to(path.parent).as_posix() for file in files)
    lines = (f"{sha256_of(path.parent / name)}  {name}\n" for name in names)
    with replacing(path) as scratch:
        scratch.write_bytes(os.fsencode("".join(lines)))


def read_sums(path: Path) -> dict[str, str]:
    sums = {}
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        checksum, _, name = os.fsdecode(line).partition("  ")
        if len(checksum) != 64 or not name:
            raise StudyError(f"{path}, line {number}: this is not a checksum and a file's name.")
        sums[name] = checksum
    return sums


def result_tables(study: Study) -> list[Path]:
    """The CSV tables of a default build. Folders left by an earlier config are not the study's."""
    config = study.config
    folders = [f"runs/{name}/outputs" for name in (*study.runs, *study.imported)]
    if config.gold:
        folders += ["gold", *(f"tuning/{name}" for name in config.gold.fields if study.tuned)]
    folders += ["validation", *(f"validation/{run.source_name}" for run in study.validated)]
    folders += [f"comparisons/{name}" for name in config.comparisons]
    folders += [f"estimates/{name}" for name in study.estimates]
    found = [path for name in folders for path in (study.results / name).glob("[!.]*.csv")]
    found += [study.results / f"estimates/{name}.csv" for name in study.estimates]
    return sorted(path for path in found if path.exists() and path.name != "dsl.csv")
