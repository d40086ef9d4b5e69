"""Drawing a sample for human coding, and writing its sheet."""

import os
import time
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from rubricate.errors import StudyError
from rubricate.reports.sheet import SUFFIXES, Sheet
from rubricate.stats.planning import allocate
from rubricate.steps.acts.frame import Frame
from rubricate.store.samples import Sample, Stratum, add_sample
from rubricate.study.codebook import EXPLANATIONS, read_codebook
from rubricate.study.editing import inline
from rubricate.study.gold_tables import answer_fields_named
from rubricate.study.linking import rows_at
from rubricate.study.model import Study
from rubricate.study.schema import AnswerField
from rubricate.study.screen import ID
from rubricate.study.tables import as_text

NOT_DRAWN_FROM = "(not drawn from)"


def draw(frame: Frame, size: int, seed: int | None, out: Path | None) -> list[str]:
    """Write the sheet and store the sample. Returns what to tell the user."""
    study, settings = frame.study, frame.study.config.gold
    strata, names = frame.strata()
    sizes = np.bincount(strata[frame.free], minlength=len(names))
    if size > sizes.sum():
        raise StudyError(f"Only {sizes.sum():,} rows are left that are neither gold nor blank.")
    if size < np.count_nonzero(sizes):
        raise StudyError(f"Draw at least {np.count_nonzero(sizes)} rows, one for each label.")
    path, taken = _sheet_path(frame, out), allocate(sizes, size)
    seed = study.config.evaluation.random_seed if seed is None else seed
    rng = np.random.default_rng([seed % 2**64, len(frame.samples)])
    picks = [
        rng.choice(np.flatnonzero(frame.free & (strata == stratum)), n, replace=False)
        for stratum, n in enumerate(taken)
    ]
    drawn, chances = rng.permutation(np.concatenate(picks)), taken / np.maximum(sizes, 1)

    # Earlier rows that were drawn at random could have been drawn now; hand-picked ones not.
    earlier = frame.rows.holding([id_ for sample in frame.samples for id_ in sample.drawn])
    open_to_draw = frame.inside & (frame.free | earlier | bool(settings and settings.sampling))
    members = [(open_to_draw & (strata == at), name, chances[at]) for at, name in enumerate(names)]
    members.append((~frame.blank & ~open_to_draw, NOT_DRAWN_FROM, 0))
    sample = Sample(
        at=time.time(),
        sheet=path.name,
        seed=seed,
        run=frame.run.name if frame.run else None,
        stratified_by=frame.field.name if frame.field and frame.stratified else None,
        drawn=frame.rows.ids.take(drawn).to_pylist(),
        frame=[
            Stratum(name, float(chance), frame.rows.ids.filter(mask).to_pylist())
            for mask, name, chance in members
            if mask.any()
        ],
    )
    sheet = _sheet(frame, drawn)
    sheet.write(path)
    try:
        holdout = settings.holdout if settings else "test"
        add_sample(frame.store, sample, holdout, chances[strata[drawn]].tolist())
    except OSError:
        path.unlink()
        raise
    lines = [f"Drew {size:,} of {sizes.sum():,} rows, all for the holdout: {path}"]
    if frame.stratified:
        counts = zip(names, taken, sizes, strict=True)
        lines += [f"  {name}: {n:,} of {of:,}" for name, n, of in counts if of]
    return [*lines, *_next_steps(study, sheet, path)]


def _sheet_path(frame: Frame, out: Path | None) -> Path:
    study, settings = frame.study, frame.study.config.gold
    suffix = ".csv" if settings and settings.format == "csv" else ".xlsx"
    numbered = (study.folder / f"data/sample-{n}{suffix}" for n in count(len(frame.samples) + 1))
    awaited = [p for p in study.gold_files if not p.exists() and p.suffix.lower() in SUFFIXES]
    path = out or next(iter(awaited), None) or next(p for p in numbered if not p.exists())
    if path.suffix.lower() not in SUFFIXES:
        raise StudyError(f"{path}: a sheet's name ends in {' or '.join(SUFFIXES)}.")
    if path.exists():
        raise StudyError(f"{path} exists, and may hold labels. Name another file with --out.")
    if path.resolve().is_relative_to(study.results.resolve()):
        raise StudyError(f"{path}: results/ may be deleted at any time. Name another place.")
    return path


def _sheet(frame: Frame, drawn: np.ndarray) -> Sheet:
    study, gold, table = frame.study, frame.study.config.gold, frame.study.config.input
    rows = rows_at(frame.rows, drawn).take(np.argsort(np.argsort(drawn)))
    sent = [*table.fields_sent.values(), *([table.attachment.column] if table.attachment else [])]
    shown = {(gold and gold.id_column) or table.id_column or ID: rows[ID]}
    shown |= {name: as_text(rows[name]) for name in sent if name not in shown}
    asked: dict[str, AnswerField | None] = {}
    if gold:
        for name in answer_fields_named(study, ("gold", "columns"), gold.fields):
            columns = [*gold.coders.get(name, ()), *filter(None, [gold.columns.get(name)])]
            asked |= dict.fromkeys(columns, study.fields[name])
        asked |= dict.fromkeys(filter(None, [gold.coder_column]))
    else:
        coded = [field for field in study.fields.values() if field.name not in EXPLANATIONS]
        asked = {"gold_" * (field.name in shown) + field.name: field for field in coded}
    codebook = (
        read_codebook(study.folder / study.config.codebook) if study.config.codebook else None
    )
    return Sheet(pa.table(shown), asked, codebook, (gold and gold.sheet) or "sample")


def _next_steps(study: Study, sheet: Sheet, path: Path) -> list[str]:
    gold, own = study.config.gold, Path(os.path.relpath(path, study.folder)).as_posix()
    lines = ["Have it coded from the top down, without a look at the model's labels."]
    if not gold:
        columns = {field.name: column for column, field in sheet.asked.items() if field}
        lines += [f"Then add to {study.document.path}:", "  gold:", f"    path: {inline(own)}"]
        lines.append(f"    columns: {inline(columns)}")
    elif path.resolve() not in [file.resolve() for file in study.gold_files]:
        earlier = gold.path or [study.config.input.path]
        lines.append(f"Then set, under `gold` in {study.document.path}:")
        lines.append(f"  path: {inline([*earlier, own])}")
    return [*lines, f"Then: snakemake --cores 2{study.config_flag}"]
