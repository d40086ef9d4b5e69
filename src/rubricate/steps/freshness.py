"""Whether a run's files still hold, where no input of a rule can tell Snakemake."""

from pathlib import Path
from typing import Any

from rubricate.files import read_json, write_json
from rubricate.steps.signature import imported_signature, signature
from rubricate.store.answers import new_entries, topic
from rubricate.store.journal import Reader, files_in
from rubricate.study.model import ImportedRun, Run, Study

ANSWERED = "run_reports/answered.json"
IMPORTED = "run_reports/.imported.json"


def _read(path: Path) -> dict[str, Any]:
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return {}


def plan_is_fresh(study: Study, run: Run, folder: Path | None = None) -> bool:
    return _read((folder or run.folder) / "plan.json").get("signature") == signature(study, run)


def answers_are_fresh(study: Study, run: Run, remember: bool = True) -> bool:
    """False if the store has lost lines since the run was answered, or has new ones for it."""
    answered = _read(run.folder / ANSWERED)
    if not answered:
        return False
    folder = study.root / "store" / topic(answered["fingerprint"])
    # Lines that have been found to concern other runs need not be read again.
    memo_path = run.folder / "run_reports" / ".read.json"
    memo = _read(memo_path)
    seen = memo["seen"] if memo.get("since") == answered["seen"] else answered["seen"]
    sizes = {path.name: path.stat().st_size for path in files_in(folder)}
    if any(sizes.get(name, 0) < size for name, (size, _) in answered["seen"].items()):
        return False
    if all(size <= seen.get(name, [0])[0] for name, size in sizes.items()):
        return True
    reader = Reader(folder, seen)
    hashes = _Hashes(run.folder / "input_snapshot" / "unit_hashes.txt")
    entries = new_entries(reader, hashes, answered["draw"])
    if any(entry.replicate <= answered["replicates"] for _, _, entry in entries):
        return False
    if remember:
        write_json(memo_path, {"since": answered["seen"], "seen": reader.seen})
    return True


def _stored(study: Study, topic: str) -> dict[str, Any]:
    return {topic: [path.name for path in files_in(study.root / "store" / topic)]}


def remember_store(study: Study, results: str, topic: str) -> None:
    """Note which files of a topic the tables in a folder of `results/` were built from."""
    write_json(study.results / results / f".{topic}.json", _stored(study, topic))


def has_seen_store(study: Study, results: str, topic: str) -> bool:
    return _read(study.results / results / f".{topic}.json") == _stored(study, topic)


def finished_summary(study: Study, run: Run) -> dict[str, Any]:
    """The run's summary if it still holds, which spares reading the store; otherwise empty."""
    paths = [run.folder / name for name in ("plan.json", ANSWERED, "run_reports/run_summary.json")]
    times = [path.stat().st_mtime_ns for path in paths if path.exists()]
    built = len(times) == len(paths) and times == sorted(times)
    fresh = built and plan_is_fresh(study, run) and answers_are_fresh(study, run, remember=False)
    return _read(paths[-1]) if fresh else {}


def remember_import(run: ImportedRun, read_from: str) -> None:
    write_json(run.folder / IMPORTED, {"signature": read_from})


def imported_summary(study: Study, run: ImportedRun) -> dict[str, Any]:
    """The run's summary if it still holds, which spares reading the table; otherwise empty."""
    fresh = _read(run.folder / IMPORTED).get("signature") == imported_signature(study)
    return _read(run.folder / "run_reports/run_summary.json") if fresh else {}


class _Hashes:
    """Read when first needed: a file's torn last line makes it look grown, and holds no entry."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._all: set[str] | None = None

    def __contains__(self, row: object) -> bool:
        if self._all is None:
            self._all = set(self._path.read_text("ascii").split() if self._path.exists() else ())
        return row in self._all
