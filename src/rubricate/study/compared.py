"""The fields on which a comparison's runs are compared."""

from functools import reduce

from rubricate.errors import Problems, suggest
from rubricate.study.model import Run, Study
from rubricate.study.schema import AnswerField, branches, json_type


def compared_fields(study: Study, name: str) -> list[AnswerField]:
    """The fields that all runs have, each with the labels of all. Free text only if asked for."""
    settings = study.config.comparisons[name]
    runs = [study.any_run(run) for run in settings.runs]
    first, *others = map(study.fields_of, runs)
    shared = [field for field in first if all(field in other for other in others)]
    found = [
        f'not all of these runs answer "{field}". {suggest(field, shared)}'
        for field in (*settings.fields, *settings.tolerance)
        if field not in shared
    ]
    fields = []
    for field in (first[field] for field in shared):
        listing = isinstance(runs[0], Run) and _is_plain_list(runs[0], field)
        by_default = field.level not in ("text", "nested") or listing
        if field.name in settings.fields if settings.fields else by_default:
            copies = [other[field.name] for other in others]
            if any(copy.family != field.family for copy in copies):
                found.append(
                    f'"{field.name}" is of another type in each run. List `fields` without it.'
                )
            fields.append(reduce(AnswerField.extended, (copy.labels for copy in copies), field))
    if not fields and not found:
        found.append(
            "these runs share no field but free text. To compare that, list it in `fields`."
        )
    Problems(study.document.problem(("comparisons", name), one) for one in found).raise_any()
    return fields


def comparison_problems(study: Study) -> Problems:
    problems = Problems()
    for name, comparison in study.config.comparisons.items():
        if all(run in study.runs or run in study.imported for run in comparison.runs):
            with problems.gather():
                compared_fields(study, name)
    return problems


def _is_plain_list(run: Run, field: AnswerField) -> bool:
    schema = run.protocol.schema
    node = schema["properties"][field.name]
    return json_type(node, schema) == "array" and json_type(
        branches(node, schema)[0].get("items"), schema
    ) in ("string", "integer", "number", "boolean")
