"""The answer fields and input columns that an estimate names."""

from dataclasses import dataclass

from rubricate.errors import Problems, StudyError, listed, suggest
from rubricate.study.document import DECIMAL
from rubricate.study.formula import Formula
from rubricate.study.model import Estimand, Study
from rubricate.study.schema import AnswerField

COUNTED = ("nominal", "ordinal", "boolean", "multi")


@dataclass
class Variables:
    coded: dict[str, AnswerField]
    covariates: list[str]
    """The columns of the input that the formula names."""
    formula: Formula | None


def problem(study: Study, estimand: Estimand, message: str, key: str = "") -> str:
    """By default at the key that says what is estimated."""
    return study.document.problem(
        ("estimates", estimand.name, key or estimand.settings.kind), message
    )


def is_number(label: object) -> bool:
    return bool(DECIMAL.fullmatch(str(label)))


def variables_of(study: Study, estimand: Estimand) -> Variables:
    """In a formula, an answer field goes before an input column of the same name."""
    settings, problems = estimand.settings, Problems()

    def report(message: str, key: str = "") -> None:
        problems.append(problem(study, estimand, message, key))

    fields = study.fields_of(estimand.runs[0])
    for key, columns in ("by", settings.by), ("cluster", [settings.cluster]):
        for column in filter(fields.__contains__, columns):
            report(
                f'"{column}" is coded by the model, so its groups would hold the model\'s errors. '
                "Name a column of the input, or make it a term of a `formula`.",
                key,
            )
    formula = Formula.of_mean(settings.mean) if settings.mean else None
    try:
        formula = Formula.parse(settings.formula) if settings.formula else formula
    except StudyError as error:
        raise StudyError(*problems, problem(study, estimand, str(error))) from None
    names = formula.names if formula else [str(settings.share)]
    coded = {name: fields[name] for name in names if name in fields}
    if not coded:
        hint = suggest(names[0], list(fields))
        report(f'this names no answer field of the run "{estimand.runs[0].name}". {hint}')
    for name, field in coded.items():
        if field.level in ("text", "nested") or (settings.share and field.level not in COUNTED):
            advice = " Use `mean`." if field.family == "number" else ""
            report(f'"{name}" is of type {field.level}, which has no categories.{advice}')
        if settings.mean and (field.level == "multi" or not all(map(is_number, field.labels))):
            report(f'"{name}" has categories, which have no mean. Use `share`.')
        if study.config.gold and name not in study.config.gold.fields:
            report(f'gold has no labels for "{name}". Add its column to gold.columns.')
        copies = {run.name: study.fields_of(run).get(name) for run in estimand.runs}
        if unfit := [run for run, own in copies.items() if not own or own.family != field.family]:
            report(f'"{name}" is no field of type {field.level} in {listed(unfit)}.', "run")
        for copy in filter(None, copies.values()):
            coded[name] = coded[name].extended(copy.labels)
    problems.raise_any()
    return Variables(coded, [name for name in names if name not in coded], formula)


def covariates_of(study: Study) -> list[str]:
    """Every column of the input that an estimate names."""
    named = (
        [*variables_of(study, e).covariates, *e.settings.columns] for e in study.estimates.values()
    )
    return list(dict.fromkeys(column for columns in named for column in columns))
