"""The part of the store that the results rest on."""

import shutil
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec

from rubricate.dispatch.plan import Plan
from rubricate.files import write_text
from rubricate.reports.page.findings import Findings
from rubricate.store.answers import decode_entry, topic
from rubricate.store.journal import Reader, files_in, seal
from rubricate.store.notes import read_notes
from rubricate.store.protocols import versions
from rubricate.store.splits import placements
from rubricate.store.store import FORMAT
from rubricate.study.gold import Gold


def write_records(store: Path, name: str, records: Iterable[Any]) -> None:
    """A file for each record, named by its position, so that a package is the same every time."""
    write_text(store / "FORMAT", f"{FORMAT}\n")
    for number, record in enumerate(records):
        write_text(store / name / f"{number:032x}.jsonl", seal(record).decode())


def copy_store(found: Findings, store: Path) -> None:
    study = found.study
    asked: dict[str, dict[tuple[int, int], set[str]]] = {}
    for run in study.runs.values():
        plan = Plan.read(run.folder)
        rows = asked.setdefault(plan.outline.fingerprint, {})
        for replicate in range(1, plan.outline.replicates + 1):
            rows.setdefault((run.draw, replicate), set()).update(plan.hashes)
    for fingerprint, rows in asked.items():
        _copy_answers(found, topic(fingerprint), rows, store)

    named = {p.version["fingerprint"] for p in study.protocols.values() if p.version} | {*asked}
    write_records(store, "protocols", (v for v in versions(found.store) if v.fingerprint in named))
    if study.config.gold:
        ids = set(Gold.load(study.results / "gold/gold.parquet").ids.to_pylist())
        placed = placements(found.store)
        for placement in (one for one in placed if not one.probabilities):
            placement.ids = [id_ for id_ in placement.ids if id_ in ids]
        write_records(store, "splits", placed)
    for name in ("locks", "looks", "samples"):
        for path in files_in(found.store.path / name):
            (store / name).mkdir(exist_ok=True)
            shutil.copyfile(path, store / name / path.name)
    if notes := read_notes(found.store):
        public = (msgspec.structs.replace(n, message=found.scrub(n.message)) for n in notes)
        (store / "notes.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(public))


def _copy_answers(
    found: Findings, name: str, asked: dict[tuple[int, int], set[str]], store: Path
) -> None:
    """Lines keep their files and their order, which settle a tie between two replies."""
    for file_name, lines in groupby(Reader(found.store.path / name).new_lines(), itemgetter(0)):
        kept = []
        for _, line in lines:
            entry = decode_entry(line)
            if not asked.get((entry.draw, entry.replicate), set()).isdisjoint(entry.rows):
                entry.message = entry.message and found.scrub(entry.message)
                kept.append(seal(entry) if entry.message else line)
        if kept:
            (store / name).mkdir(parents=True, exist_ok=True)
            (store / name / file_name).write_bytes(b"".join(kept))
