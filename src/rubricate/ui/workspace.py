"""The study that the app shows, and what is slow to read of it.

All that is held here can be read again from the study's files, and is once they change.
"""

import mmap
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from aiohttp import web

from rubricate.errors import StudyError
from rubricate.steps.signature import file_states
from rubricate.study.load import DEFAULT_CONFIG, load_study
from rubricate.study.model import Study
from rubricate.study.rows import Rows, read_rows
from rubricate.study.screen import BLANK
from rubricate.ui.worker import Worker
from rubricate.ui.workflow import Workflow

Value = TypeVar("Value")

VERSIONS_KEPT = 2


class HeldRows(Rows):
    """Rows that several threads can read at once, and from any place."""

    @cached_property
    def whole(self) -> pa.Table:
        self.spool.flush()
        mapped = mmap.mmap(self.spool.fileno(), 0, access=mmap.ACCESS_READ)
        return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()

    @cached_property
    def filled(self) -> np.ndarray:
        """The positions of the rows that have something to code."""
        return np.flatnonzero(~self.whole[BLANK].to_numpy())

    def batches(self, selected: np.ndarray | None = None) -> Iterator[pa.RecordBatch]:
        table = self.whole if selected is None else self.whole.filter(selected)
        yield from table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]

    def position(self, record_id: str) -> int:
        if (found := pc.index(self.ids, record_id).as_py()) < 0:
            raise StudyError(f'{self.source.path}: no row has the id "{record_id}".')
        return found


def _hold(study: Study) -> HeldRows:
    rows = HeldRows(**vars(read_rows(study)))
    rows.filled  # noqa: B018 (made before the rows are shared)
    return rows


@dataclass
class Workspace:
    configfile: Path | None

    def __post_init__(self) -> None:
        self.root = Path()
        self.config_path = self.configfile or DEFAULT_CONFIG
        self.workflow = Workflow(self.root, self.configfile)
        self.worker = Worker()
        self._kept: dict[str, dict[str, Future[Any]]] = {}
        self._keeping = threading.Lock()

    def study(self) -> Study:
        return load_study(self.configfile, self.root)

    def holds(self, path: Path) -> bool:
        """Whether a file lies in the study, with links followed."""
        folders = (self.root, self.config_path.parent)
        return any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)

    def remembered(self, topic: str, version: object, make: Callable[[], Value]) -> Value:
        """Made once for each version, however many ask at the same time."""
        key = repr(version)
        with self._keeping:
            kept = self._kept.setdefault(topic, {})
            is_new = key not in kept
            future = kept[key] = Future() if is_new else kept.pop(key)
            if len(kept) > VERSIONS_KEPT:
                del kept[next(iter(kept))]
        if is_new:
            try:
                future.set_result(make())
            except Exception as error:
                future.set_exception(error)
                with self._keeping:
                    if key in kept:
                        del kept[key]
        return future.result()

    def rows_version(self, study: Study) -> object:
        files = [study.input_path, *filter(None, [study.attachment_folder])]
        return study.config.input, study.config.evaluation, file_states(study, files)

    def rows(self, study: Study) -> HeldRows:
        return self.remembered("rows", self.rows_version(study), lambda: _hold(study))


WORKSPACE = web.AppKey("workspace", Workspace)
