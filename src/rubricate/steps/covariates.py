"""What must hold before a study estimates anything, and the input's columns that it needs."""

from pathlib import Path

import numpy as np

from rubricate.errors import MOST_LISTED, Problems, StudyError, listed
from rubricate.reports.design import design_of, refuse_undeclared
from rubricate.reports.target import Evidence, gold_fields, values_of
from rubricate.results.corpus import Corpus, read_corpus
from rubricate.results.imported import positions_of
from rubricate.steps.job import Job
from rubricate.store.samples import stored_samples
from rubricate.store.splits import load_gold
from rubricate.store.store import Store
from rubricate.study import tables
from rubricate.study.expression import Labels, Values, is_missing
from rubricate.study.formula import Formula, Matrix
from rubricate.study.gold import Gold
from rubricate.study.labels import categories
from rubricate.study.model import Estimand, Study
from rubricate.study.rows import Rows, read_rows
from rubricate.study.schema import AnswerField
from rubricate.study.tables.columns import hint
from rubricate.study.variables import Variables, is_number, problem, variables_of

MOST_GROUPS = 2_000


def run(job: Job) -> None:
    study, problems = job.study, Problems()
    gold = Gold.load(Path(job.input.gold[0])) if job.input.gold else None
    # A sample that is still being coded must not hold up the runs: the estimate will say so.
    corpus = examine(study, read_rows(study), gold, problems, patient=True)
    problems.raise_any()
    corpus.save(Path(job.output[0]))


def check_estimates(study: Study, rows: Rows, problems: Problems) -> None:
    """Add all that the steps that estimate would refuse, and write nothing."""
    gold = None
    with problems.gather():
        gold = load_gold(study, rows) if study.config.gold else None
    examine(study, rows, gold, problems, patient=False)


def examine(
    study: Study, rows: Rows, gold: Gold | None, problems: Problems, patient: bool
) -> Corpus:
    named, samples = {}, stored_samples(Store(study.root))
    for name, estimand in study.estimates.items():
        with problems.gather():
            named[name] = variables_of(study, estimand)
    settings = study.config.gold
    numeric = [column for variables in named.values() for column in variables.covariates]
    if settings and settings.probability_column and not settings.path:
        numeric.append(settings.probability_column)
    numeric = list(dict.fromkeys(numeric))
    columns = [c for estimand in study.estimates.values() for c in estimand.settings.columns]
    corpus = read_corpus(rows, list(dict.fromkeys([*numeric, *columns])), numeric, problems)
    evidence = None
    with problems.gather():
        refuse_undeclared(study, samples)
        if gold and not (samples and patient):
            evidence = Evidence(study, corpus, gold, design_of(study, corpus, gold, samples))
    for name, variables in named.items():
        estimand = study.estimates[name]
        with problems.gather():
            _check_columns(study, rows, corpus, estimand, variables)
            for selected in _selections(study, rows, estimand):
                kept = selected[~corpus.blank[selected]]
                _check_groups(study, corpus, estimand, kept)
                try:
                    _check_formula(corpus, gold, estimand, variables, kept)
                except StudyError as error:
                    raise StudyError(problem(study, estimand, str(error))) from None
                if evidence:
                    evidence.target(estimand, variables, selected)
    return corpus


def _selections(study: Study, rows: Rows, estimand: Estimand) -> list[np.ndarray]:
    """The positions of each run's rows. The cells of a grid share theirs."""
    runs = {run.name.partition("/")[0]: run for run in estimand.runs}
    found = (positions_of(study, rows, run) for run in runs.values())
    return list({positions.tobytes(): positions for positions in found}.values())


def _check_columns(
    study: Study, rows: Rows, corpus: Corpus, estimand: Estimand, variables: Variables
) -> None:
    settings, problems = estimand.settings, Problems()
    wanted = {"": variables.covariates, "by": settings.by, "cluster": [settings.cluster or ""]}
    for key, columns in wanted.items():
        for name in (name for name in columns if name and not corpus.has(name)):
            fields = [] if key else list(study.fields_of(estimand.runs[0]))
            known = hint(name, list(dict.fromkeys([*fields, *tables.header(rows.source)])))
            message = f'{rows.source.path} has no column "{name}". {known}'
            problems.append(problem(study, estimand, message, key))
    problems.raise_any()


def _check_groups(study: Study, corpus: Corpus, estimand: Estimand, rows: np.ndarray) -> None:
    settings = estimand.settings
    if settings.cluster and (lacking := rows[corpus.labels(settings.cluster).codes[rows] < 0]).size:
        ids = listed(corpus.ids.take(lacking[:MOST_LISTED]).to_pylist(), len(lacking))
        message = f"{settings.cluster} is empty for {ids}. Give each row its cluster."
        raise StudyError(problem(study, estimand, message, "cluster"))
    if (count := corpus.groups(settings.by, rows).max(initial=0) + 1) > MOST_GROUPS:
        message = f"this makes {count:,} groups, and {MOST_GROUPS:,} are the most. Merge some."
        raise StudyError(problem(study, estimand, message, "by"))


def _check_formula(
    corpus: Corpus, gold: Gold | None, estimand: Estimand, variables: Variables, rows: np.ndarray
) -> None:
    """Fill the formula in, with stand-ins for the answers."""
    if not variables.formula:
        return
    data = {name: corpus.values(name)[rows] for name in variables.covariates}
    complete = ~np.any([np.zeros(len(rows), bool), *map(is_missing, data.values())], axis=0)
    if not (count := int(complete.sum())):
        raise StudyError("every row is blank, or lacks one of the formula's columns.")
    _refuse_stray_text(variables.formula, data)
    data = {name: values[complete] for name, values in data.items()}
    fields = gold_fields(variables, gold) if gold else variables.coded
    data |= {name: _stand_in(field, gold, count) for name, field in fields.items()}
    matrix = variables.formula.matrix(data, count)
    if estimand.settings.family == "logit" and np.any((matrix.y < 0) | (matrix.y > 1)):
        raise StudyError(
            f"a logit needs an outcome between 0 and 1, and {variables.formula.outcome.text} is "
            "not. Compare it with a value inside I(...), or use `family: ols`."
        )
    for name in set(variables.covariates) - set(variables.formula.outcome.names):
        if not any(name in sources for sources in matrix.sources):
            raise StudyError(f"{name} has the same value in every row. Drop it.")
    _refuse_collinear(matrix, set(variables.coded))


def _refuse_stray_text(formula: Formula, data: dict[str, Values]) -> None:
    """One mistyped cell must not turn a column of numbers into categories."""
    for name in (factor.text for term in formula.terms for factor in term):
        if isinstance(values := data.get(name), Labels):
            stray = [f'"{level}"' for level in values.levels if not is_number(level)]
            if 0 < 4 * len(stray) < len(values.levels):
                raise StudyError(
                    f"{name} holds numbers, but also {listed(stray)}. Correct or empty those "
                    f"cells, or write C({name}) for categories."
                )


def _stand_in(field: AnswerField, gold: Gold | None, count: int) -> Values:
    """Every category in turn, or else the gold labels."""
    if field.family == "nominal":
        labels = categories(field)
        return Labels(np.arange(count) % len(labels), labels, field.level == "ordinal")
    if field.level == "multi":
        return Labels(np.ones((count, len(field.labels))), field.labels)
    if not gold or not len(settled := gold.settled(field.name)):
        return np.full(count, np.nan)
    return values_of(field, settled.labels(field.name))[np.arange(count) % len(settled)]


def _refuse_collinear(matrix: Matrix, coded: set[str]) -> None:
    """Among the terms that no answer can change."""
    own = [at for at, sources in enumerate(matrix.sources) if not sources & coded]
    products = (matrix.x.T @ matrix.x)[np.ix_(own, own)]
    scale = np.sqrt(np.maximum(np.diag(products), 1e-300))
    products = products / np.outer(scale, scale)
    for size, at in enumerate(own, 1):
        if np.linalg.eigvalsh(products[:size, :size])[0] < 1e-13:
            raise StudyError(
                f"{matrix.names[at]} follows from the terms before it, so they cannot be told "
                "apart. Drop one, or use center(...) on a number that is far from 0."
            )
