"""The study's text files with edits that are not saved yet. The browser holds them meanwhile."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from rubricate.errors import Problems, StudyError
from rubricate.files import replacing
from rubricate.protocol.define import define
from rubricate.protocol.definition import digest
from rubricate.store.store import Store
from rubricate.study import editing
from rubricate.study.document import read_document
from rubricate.study.load import load_leniently
from rubricate.study.model import Study
from rubricate.study.text import as_if_saved, read_text
from rubricate.ui.workspace import Workspace

TEXT_KEYS = ("codebook", "system_file", "user_file", "output_schema")
PATH_KEYS = (*TEXT_KEYS, "path", "ids_file", "texts_file", "directory", "function")


class File(msgspec.Struct):
    text: str
    version: str
    """Of the text on disk from which the edits started."""

    @property
    def is_edited(self) -> bool:
        return digest(self.text.encode()) != self.version


class Edit(msgspec.Struct):
    file: str
    at: tuple[str | int, ...]
    """Empty for the whole text."""
    value: Any = None
    """None takes the entry out."""
    kind: Literal["value", "key"] = "value"


def _on_disk(path: Path) -> File:
    text = read_text(path) if path.exists() else ""
    return File(text, digest(text.encode()))


def _paths_in(node: Any, keys: tuple[str, ...], key: str = "") -> Iterator[str]:
    if isinstance(node, dict):
        for name, item in node.items():
            yield from _paths_in(item, keys, name)
    elif isinstance(node, list):
        for item in node:
            yield from _paths_in(item, keys, key)
    elif key in keys and node and "\0" not in node:
        yield node


class Draft:
    def __init__(self, workspace: Workspace, files: dict[str, File] | None = None) -> None:
        self.workspace, self.config = workspace, str(workspace.config_path)
        self.files = files or {}

    def content(self, name: str) -> dict[str, Any]:
        content = read_document(Path(name), self.file(name).text).content
        return content if isinstance(content, dict) else {}

    def named(self, *keys: str) -> list[str]:
        """The files under these keys of the config that the app may edit."""
        root, folder = self.workspace.root, self.workspace.config_path.parent
        paths = []
        with suppress(StudyError):
            paths = [folder / name for name in _paths_in(self.content(self.config), keys)]
        own = [(root / name).resolve() for name in ("store", "results", ".rubricate")]
        return [
            str(path)
            for path in dict.fromkeys(paths)
            if self.workspace.holds(path) and not path.is_dir()
            if not any(path.resolve().is_relative_to(folder) for folder in own)
        ]

    def file(self, name: str) -> File:
        if name != self.config and name not in self.named(*TEXT_KEYS):
            raise StudyError(f"{name} is not a codebook or prompt inside this study.")
        if name not in self.files:
            self.files[name] = _on_disk(Path(name))
        return self.files[name]

    def apply(self, edit: Edit) -> None:
        file = self.file(edit.file)
        if not edit.at:
            text = str(edit.value)
        elif edit.kind == "key":
            text = editing.rename(file.text, edit.at, str(edit.value))
        elif edit.value is None:
            text = editing.remove(file.text, edit.at)
        else:
            text = editing.put(file.text, edit.at, edit.value)
        file.text = text

    def put(self, *at: str | int, value: Any) -> None:
        self.apply(Edit(self.config, at, value))

    @property
    def edited(self) -> dict[Path, File]:
        names = [self.config, *self.named(*TEXT_KEYS)]
        files = {name: self.files[name] for name in names if name in self.files}
        return {Path(name): file for name, file in files.items() if file.is_edited}

    def refuse_new_paths_outside(self) -> None:
        """Only an edit of the file itself can point the app at something outside the study."""
        path, allowed = self.workspace.config_path, set()
        with suppress(StudyError):
            allowed = set(_paths_in(read_document(path).content, PATH_KEYS))
        Problems(
            f'{path}: "{name}" lies outside the study. Copy it to {path.parent} first.'
            for name in _paths_in(self.content(self.config), PATH_KEYS)
            if name not in allowed and not self.workspace.holds(path.parent / name)
        ).raise_any()

    @contextmanager
    def study(self) -> Iterator[Study]:
        """The study as it would be once saved, with its codebooks and prompts checked."""
        self.refuse_new_paths_outside()
        with as_if_saved({path: file.text for path, file in self.edited.items()}):
            study, problems = load_leniently(self.workspace.config_path, self.workspace.root)
            with problems.gather():
                study.fields  # noqa: B018 (reading them checks them)
            for protocol in study.protocols.values():
                # Examples need the whole table, which the preview reads.
                if not protocol.examples:
                    with problems.gather():
                        define(study, protocol)
            problems.raise_any()
            yield study

    def save(self) -> None:
        with self.study():
            pass
        self.write()

    def write(self) -> None:
        with Store(self.workspace.root).lock("editing"):
            edited = self.edited
            Problems(
                f"{path} was changed elsewhere since this page was opened, so nothing was saved. "
                "Copy what you want to keep, and reload the page."
                for path, file in edited.items()
                if _on_disk(path).version != file.version
            ).raise_any()
            # The config comes last, as it may name a new file.
            for path, file in reversed(edited.items()):
                _write(path.resolve(), file.text)
                file.version = digest(file.text.encode())


def _write(path: Path, text: str) -> None:
    """With the line ends and permissions that the file had."""
    with replacing(path) as scratch:
        windows = path.exists() and b"\r\n" in path.read_bytes()
        scratch.write_text(text, "utf-8", newline="\r\n" if windows else "\n")
        if path.exists():
            shutil.copymode(path, scratch)
