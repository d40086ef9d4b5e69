"""What a run depends on: a slice of the config, and some files."""

import json
import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rubricate import __version__
from rubricate.protocol.definition import digest
from rubricate.study.attachments import MEDIA_TYPES
from rubricate.study.model import Run, Study
from rubricate.study.provider import Provider

# They change how answers are fetched, and nothing that is built from them.
OPERATING = {"max_concurrency", "timeout_seconds", "poll_seconds", "api_key_env_var"}
OPERATING |= {"serve", "startup_seconds", "resources"}
OWN_FOLDERS = ("results", "store", "logs")


def _plain(value: Any) -> Any:
    if isinstance(value, Provider):
        return {key: item for key, item in value.public().items() if key not in OPERATING}
    return value.model_dump() if isinstance(value, BaseModel) else value


def _settings(entry: Any) -> dict[str, Any]:
    names = (field.name for field in fields(entry))
    return {n: _plain(getattr(entry, n)) for n in names if n not in ("folder", "protocol")}


def config_slice(study: Study, run: Run) -> dict[str, Any]:
    """Without any secret."""
    sections = ["project", "input", "evaluation", "output"]
    sections += ["gold"] if run.split or run.protocol.examples else []
    settings = {name: _plain(getattr(study.config, name)) for name in sections}
    settings |= {"protocol": _settings(run.protocol), "run": _settings(run)}
    return json.loads(json.dumps(settings))


def file_states(study: Study, paths: list[Path]) -> list[tuple[str, int, int]]:
    """Sizes and times, so that a file replaced by an older one counts as changed too."""
    files = []
    for path in paths:
        files += _inside(path, path == study.attachment_folder) if path.is_dir() else [path]
    found = ((path.name, path.stat()) for path in files if path.exists())
    return [(name, status.st_size, status.st_mtime_ns) for name, status in found]


def _inside(folder: Path, attachments: bool) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name not in OWN_FOLDERS]
        paths = (Path(parent, name) for name in names)
        files += [path for path in paths if not attachments or path.suffix.lower() in MEDIA_TYPES]
    return sorted(files)


def imported_files(study: Study) -> list[Path]:
    tables = [study.folder / run.path for run in study.imported.values() if run.path]
    return [study.input_path, *tables, *study.field_files]


def imported_signature(study: Study) -> str:
    """Of all that the runs of labels made elsewhere are read from."""
    config, runs = study.config, map(asdict, study.imported.values())
    parts = [__version__, config.input, config.output, config.evaluation, *runs]
    return digest(repr([*parts, file_states(study, imported_files(study))]).encode())


def signature(study: Study, run: Run) -> str:
    parts = [__version__, config_slice(study, run), file_states(study, study.data_files([run]))]
    return digest(json.dumps(parts).encode())
