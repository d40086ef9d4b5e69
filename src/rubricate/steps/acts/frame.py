"""The rows that a sample for human coding can be drawn from, and how many are needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from shlex import quote
from typing import Any

import numpy as np

from rubricate.errors import StudyError, listed, suggest
from rubricate.results.coded import MERGED, read_coded
from rubricate.results.codes import encode
from rubricate.results.corpus import blank_rows
from rubricate.results.imported import positions_of
from rubricate.stats.planning import share_widths, size_for_shares
from rubricate.store.samples import stored_samples
from rubricate.store.splits import load_gold, stored_splits
from rubricate.store.store import Store
from rubricate.study.estimands import corpus_runs, has_own_texts
from rubricate.study.gold import Gold
from rubricate.study.gold_tables import NoLabels
from rubricate.study.labels import categories, spelling
from rubricate.study.model import ImportedRun, Run, Study
from rubricate.study.rows import read_rows
from rubricate.study.schema import AnswerField

NO_LABEL = "(no label)"
STRATIFIABLE = ("nominal", "ordinal", "boolean")


@dataclass
class Frame:
    """The rows that a sample is drawn from: those of a run that are neither blank nor gold."""

    study: Study
    run_name: str | None
    field_name: str | None
    stratified: bool

    def __post_init__(self) -> None:
        self.store, self.rows = Store(self.study.root), read_rows(self.study)
        self.samples, self.blank = stored_samples(self.store), blank_rows(self.rows)
        self.inside = ~self.blank
        if self.run:
            self.inside &= np.isin(
                np.arange(len(self.blank)), positions_of(self.study, self.rows, self.run)
            )
        if not self.inside.any():
            raise StudyError(f"{self.rows.source.path}: every row is blank. Check fields_sent.")
        taken = [*stored_splits(self.store), *(self.gold.ids.to_pylist() if self.gold else [])]
        self.free = self.inside & ~self.rows.holding(taken)

    @cached_property
    def gold(self) -> Gold | None:
        """The config may name a sheet that is yet to be drawn, or to be filled."""
        study, settings = self.study, self.study.config.gold
        present = [p for p in settings.path if (study.folder / p).exists()] if settings else []
        if not settings or (settings.path and not present):
            return None
        own = study.config.model_copy(
            update={"gold": settings.model_copy(update={"path": present})}
        )
        try:
            return load_gold(replace(study, config=own), self.rows)
        except NoLabels:
            return None

    @cached_property
    def in_hand(self) -> int:
        """How many holdout rows an estimate will pool with a new sample."""
        gold, settings = self.gold, self.study.config.gold
        if not gold or not settings:
            return 0
        pooled = gold.where((gold.splits == gold.holdout) & (gold.drawn | bool(settings.sampling)))
        return int(np.sum(self.inside & self.rows.holding(pooled.ids.to_pylist())))

    @cached_property
    def run(self) -> Run | ImportedRun | None:
        """By default the largest that an estimate names, or else one over all rows."""
        known = {name: runs[0] for name, runs in corpus_runs(self.study).items()}
        if self.run_name:
            if self.run_name not in known:
                hint = suggest(self.run_name, list(known))
                raise StudyError(f'There is no run "{self.run_name}". {hint}')
            return known[self.run_name]
        named = [estimand.runs[0] for estimand in self.study.estimates.values()]
        runs = {run.name: run for run in named or known.values() if has_own_texts(run)}
        sizes = {name: len(positions_of(self.study, self.rows, run)) for name, run in runs.items()}
        fit = [run for name, run in runs.items() if named or sizes[name] == len(self.blank)]
        return max(fit, key=lambda r: (sizes[r.name], (r.folder / MERGED).exists()), default=None)

    @cached_property
    def field(self) -> AnswerField | None:
        """The one whose shares are planned for, and whose labels are the strata."""
        study, gold = self.study, self.study.config.gold
        fields = study.fields_of(self.run) if self.run else study.fields
        fit = [name for name, field in fields.items() if field.level in STRATIFIABLE]
        if self.field_name and self.field_name not in fit:
            hint = suggest(self.field_name, fit)
            raise StudyError(f'"{self.field_name}" is no answer field with single labels. {hint}')
        shares = [estimand.settings.share for estimand in study.estimates.values()]
        wanted = [self.field_name, *shares, *(gold.fields if gold else ()), *fit]
        return next((fields[str(name)] for name in wanted if name in fit), None)

    @cached_property
    def model_labels(self) -> np.ndarray | None:
        """Each row's position in the field's categories; one past them if it has no label."""
        if not (self.run and self.field and (self.run.folder / MERGED).exists()):
            return None
        coded = read_coded(self.run.folder)
        if self.field.name not in coded.fields:
            return None
        codes = encode(self.field, coded.for_ids(self.rows.ids).labels(self.field.name))
        return codes % (len(categories(self.field)) + 1)

    def strata(self) -> tuple[np.ndarray, list[str]]:
        if not self.stratified:
            return np.zeros(len(self.blank), int), ["all"]
        if not self.field:
            raise StudyError("--stratify needs an answer field with single labels. Leave it out.")
        if self.model_labels is None:
            raise StudyError(
                "--stratify needs the model's labels, from a finished run (--run names one). "
                f"{self._way_to_a_run()}First: snakemake --cores 2{self.study.config_flag}"
            )
        return self.model_labels, [*map(spelling, categories(self.field)), NO_LABEL]

    def _way_to_a_run(self) -> str:
        """No run starts while the config names something that needs the sample."""
        study, gold = self.study, self.study.config.gold
        declared = gold and (gold.sampling or gold.probability_column or self.samples)
        if gold and not self.gold:
            sections = ("gold", "tuning", "validation", "estimates")
            early = [f"`{name}`" for name in sections if getattr(study.config, name)]
        else:
            early = [path.name for path in study.gold_files if not path.exists()]
            early += ["`estimates`"] * bool(study.estimates and not declared)
        if not early:
            return ""
        return (
            f"Leave --stratify out, or take {listed(early)} out of {study.document.path} until "
            "the sample is coded, so that the run can start. "
        )


class Planner:
    """How wide the intervals of shares will be, if a sample turns out as expected."""

    def __init__(self, frame: Frame, accuracy: float) -> None:
        frame.strata()
        self.frame = frame
        size, rows = len(categories(frame.field)) if frame.field else 2, int(frame.inside.sum())
        if frame.run and frame.model_labels is not None:
            counts = np.bincount(frame.model_labels[frame.inside], minlength=size + 1)
            basis = f'the labels of run "{frame.run.name}"'
        else:
            counts = np.bincount(np.arange(rows) % size, minlength=size + 1)
            basis = f"{size} categories of equal size"
        self.basis = f"given {basis} and an accuracy of {accuracy:.0%}. Those of groups are wider."
        self.counts = counts[:-1]
        self.assumed: dict[str, Any] = {
            "unlabelled": int(counts[-1]),
            "stratified": frame.stratified,
            "accuracy": accuracy,
        }

    def advice(self, width: float) -> list[str]:
        frame, flag = self.frame, self.frame.study.config_flag
        needed = size_for_shares(self.counts, width, **self.assumed)
        lines = [
            f"{needed:,} coded rows give every share a 95% interval at most {width:g} wide "
            f"(about ±{width / 2:g}), {self.basis}"
        ]
        if frame.in_hand:
            lines.append(f"The holdout has {frame.in_hand:,} of them already.")
        if (more := min(needed - frame.in_hand, int(frame.free.sum()))) > 0:
            named = {"--run": frame.run_name, "--field": frame.field_name}
            options = "".join(f" {key} {quote(name)}" for key, name in named.items() if name)
            options += " --stratify" * frame.stratified
            lines.append(f"Nothing was drawn. To draw: rubricate sample {more}{options}{flag}")
        return lines

    def outlook(self, drawn: int) -> list[str]:
        if not self.frame.field:
            return []
        size = drawn + self.frame.in_hand
        widths = share_widths(self.counts, size, **self.assumed)
        return [
            f"\nWith {size:,} coded holdout rows, expect 95% intervals for shares that are "
            f"up to {widths.max():.3f} wide, {self.basis}"
        ]
