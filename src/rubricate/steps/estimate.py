"""A run's answers, the gold set and the input's columns to all estimates on that run."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from rubricate.errors import Problems, StudyError
from rubricate.files import write_json
from rubricate.reports.design import design_of
from rubricate.reports.estimates import headlines, write_differences, write_estimate
from rubricate.reports.estimators import Estimator, Finding, Labelled
from rubricate.reports.nulls import rows_without_value
from rubricate.reports.robustness import PLACEBO_COLUMNS, Cell, placebo_rows, write_robustness
from rubricate.reports.target import Evidence, Target, values_of
from rubricate.results.coded import Coded, read_coded
from rubricate.results.corpus import Corpus
from rubricate.results.write import write_rows
from rubricate.steps.job import Job
from rubricate.store.samples import stored_samples
from rubricate.store.store import Store
from rubricate.study.gold import Gold
from rubricate.study.model import Estimand, ImportedRun, Run, Study
from rubricate.study.variables import Variables, problem, variables_of

_read = lru_cache(maxsize=2)(read_coded)


def run(job: Job) -> None:
    evidence, problems = read_evidence(job), Problems()
    outputs = set(map(Path, job.output))
    for name, estimand in job.study.estimates.items():
        if (path := job.study.results / "estimates" / f"{name}.csv") in outputs:
            with problems.gather():
                lines = _estimate(evidence, estimand, path)
                job.closing_lines.append("\n  ".join([f"estimate {name}: {path}", *lines]))
    problems.raise_any()


def read_evidence(job: Job) -> Evidence:
    study, corpus = job.study, Corpus.load(Path(job.input.corpus))
    gold, samples = Gold.load(Path(job.input.gold[0])), stored_samples(Store(study.root))
    return Evidence(study, corpus, gold, design_of(study, corpus, gold, samples))


def target_of(
    evidence: Evidence, estimand: Estimand, variables: Variables, run: Run | ImportedRun
) -> Target:
    selected = evidence.corpus.positions(_read(run.folder).ids)
    target = evidence.target(estimand, variables, selected)
    if not any(field.optional for field in _read(run.folder).fields.values()):
        return target
    try:
        left_out, notes = rows_without_value(target, _answers(target, run))
    except StudyError as error:
        raise StudyError(problem(evidence.study, estimand, str(error))) from None
    if left_out.any():
        kept = selected[~np.isin(selected, target.rows[left_out])]
        target = evidence.target(estimand, variables, kept)
    target.notes += notes
    return target


def _answers(target: Target, run: Run | ImportedRun) -> Coded:
    """Joined by id. A row that the run lacks has no label."""
    coded = _read(run.folder)
    lines = np.full(len(target.corpus), -1)
    lines[target.corpus.positions(coded.ids)] = np.arange(len(coded.ids))
    own = pa.array(lines[target.rows], mask=lines[target.rows] < 0)
    return replace(coded, table=coded.table.take(own))


def labels_of(target: Target, run: Run | ImportedRun) -> Labelled:
    coded = _answers(target, run)
    return {name: values_of(field, coded.measured(field)) for name, field in target.fields.items()}


def _estimate(evidence: Evidence, estimand: Estimand, path: Path) -> list[str]:
    study, settings, folder = evidence.study, estimand.settings, path.with_suffix("")
    variables = variables_of(study, estimand)
    cells, placebos, lines = list[Cell](), [], []
    for run in estimand.runs:
        target = target_of(evidence, estimand, variables, run)
        estimator, labels = Estimator(settings, variables, target), labels_of(target, run)
        try:
            findings = estimator.findings(labels)
            if estimand.has_placebos:
                twin = estimand.placebos.get(run.name)
                irrelevant = labels_of(target, twin) if twin else None
                seed = study.config.evaluation.random_seed
                placebos += placebo_rows(run.name, estimator, labels, irrelevant, seed)
        except StudyError as error:
            raise StudyError(problem(study, estimand, f'in run "{run.name}", {error}')) from None
        if not cells:
            _write_reference(evidence, estimand, estimator, findings, path)
            lines = headlines(estimator, findings)
        named = {estimator.quantity(one.subject, one.groups): one for one in findings}
        cells.append(Cell(run.name, _settings(study, estimand, run), named))
    if estimand.has_placebos:
        write_rows(placebos, folder / "placebo.csv", PLACEBO_COLUMNS)
    if len(cells) > 1:
        summary = write_robustness(folder, cells, settings.threshold)
        verdicts = Counter(row["status"] for row in summary if row["kind"] == "corrected")
        counts = ", ".join(f"{count:,} {status}" for status, count in verdicts.items())
        lines.append(f"Over {len(cells)} runs, corrected: {counts}: {folder / 'robustness.csv'}")
    return lines


def _settings(study: Study, estimand: Estimand, run: Run | ImportedRun) -> dict[str, str]:
    """Runs that are not of one grid differ in one dimension: which run they are."""
    one_grid = len({other.name.partition("/")[0] for other in estimand.runs}) == 1
    return (one_grid and study.cells.get(run.source_name)) or {"run": run.name}


def _write_reference(
    evidence: Evidence,
    estimand: Estimand,
    estimator: Estimator,
    findings: list[Finding],
    path: Path,
) -> None:
    settings, target, folder = estimand.settings, estimator.target, path.with_suffix("")
    # Tables that an earlier form of this estimate had would pass for its results.
    for stale in folder.glob("*.csv"):
        stale.unlink()
    write_estimate(path, estimator, findings)
    if settings.by:
        write_differences(folder / "differences.csv", estimator, findings)
    summary = {
        "estimate": estimand.name,
        "kind": settings.kind,
        "settings": settings.model_dump(),
        "runs": [run.name for run in estimand.runs],
        "sampling": evidence.design.kind,
        "n_rows": len(target),
        "n_blank": len(target.blank),
        "n_incomplete": target.n_incomplete,
        "n_holdout": int(target.sampled.sum()),
        "n_known": int(target.known.sum()),
        "notes": target.notes,
    }
    write_json(folder / "summary.json", summary)
