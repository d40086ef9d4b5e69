"""From a protocol's settings and files to its definition."""

import json
from pathlib import Path

import msgspec

from rubricate.errors import Problems, StudyError, listed
from rubricate.protocol import defaults
from rubricate.protocol.context import read_context
from rubricate.protocol.defaults import Example
from rubricate.protocol.definition import Definition, digest
from rubricate.protocol.template import escape, fill_some, placeholders
from rubricate.study.model import Protocol, Study
from rubricate.study.text import is_file, read_text


def define(study: Study, protocol: Protocol) -> Definition:
    if protocol.version:
        return msgspec.convert(protocol.version["definition"], Definition)
    problems = Problems()
    system = user = identity = ""
    for path in protocol.files:
        if not is_file(path):
            problems.append(f"{path} does not exist. Correct its path in {study.document.path}.")
    problems.raise_any()
    with problems.gather():
        identity = _identity(protocol)
        problems += _task_problems(study, protocol)
        examples = _examples(study, protocol)
        system, user = _prompts(study, protocol, examples)
    problems.raise_any()
    local = protocol.provider.kind == "local"
    return Definition(
        kind=protocol.provider.kind,
        model=protocol.provider.model,
        identity=identity,
        options=protocol.options,
        system=system,
        user=user,
        schema=protocol.schema,
        reply=protocol.task.reply,
        rows_per_request=protocol.task.rows_per_request,
        categories=_categories(protocol, examples) if local else {},
    )


def can_ask(protocol: Protocol, definition: Definition) -> bool:
    """Whether the provider is still the model that a stored version was asked of."""
    return not protocol.version or (
        (protocol.provider.model, _identity(protocol)) == (definition.model, definition.identity)
    )


def _identity(protocol: Protocol) -> str:
    provider = protocol.provider
    if provider.identity is not None:
        return provider.identity
    if provider.kind == "python":
        source = read_text(protocol.folder / str(protocol.source_file))
        return f"{str(provider.function).rpartition(':')[2]} in {digest(source.encode())}"
    return "" if provider.kind == "local" else provider.address or ""


def _examples(study: Study, protocol: Protocol) -> list[Example]:
    if not protocol.examples:
        return []
    from rubricate.protocol.examples import read_examples  # It loads Arrow.

    return read_examples(study, protocol)


def _categories(protocol: Protocol, examples: list[Example]) -> dict[str, dict[str, str]]:
    texts = {field.name: {label: label for label in field.labels} for field in protocol.fields}
    for name, variable in protocol.codebook.variables.items() if protocol.codebook else ():
        texts[name] = {category.label: category.gist() for category in variable.categories}
    for example in examples:
        for name, label in example.answer.items():
            if label in texts[name]:
                texts[name][label] = " ".join([texts[name][label], *example.cells.values()])
    return texts


def _task_problems(study: Study, protocol: Protocol) -> list[str]:
    fields, task = protocol.fields, protocol.task
    open_ended = [
        field.name
        for field in fields
        if field.level not in ("nominal", "ordinal") or not isinstance(field.labels[0], str)
    ]
    found = []
    if any(field.name == "record_id" for field in fields):
        found.append('an answer field cannot be called "record_id". Rename it.')
    if protocol.provider.kind == "local" and (open_ended or study.config.input.attachment):
        found.append(
            "the local provider only chooses one label for a text, so it cannot do "
            f"{listed(open_ended) or 'attachments'}. Use a provider of kind openai, anthropic, "
            "openai_compatible or python."
        )
    if task.reply == "label" and (len(fields) > 1 or not fields[0].labels or open_ended):
        found.append("`reply: label` needs exactly one nominal or ordinal variable. Use `json`.")
    if task.rows_per_request > 1 and (task.reply == "label" or study.config.input.attachment):
        cause = "`reply: label`" if task.reply == "label" else "an attachment"
        found.append(f"{cause} needs one row to a request. Set task.rows_per_request to 1.")
    for name in study.config.evaluation.gold_columns.keys() - {field.name for field in fields}:
        found.append(f'evaluation.gold_columns names "{name}", which is not an answer field.')
    return [f'{study.document.path}: protocol "{protocol.name}": {text}' for text in found]


def _prompts(study: Study, protocol: Protocol, examples: list[Example]) -> tuple[str, str]:
    table, prompt = study.config.input, protocol.prompt
    if protocol.provider.kind == "local":
        return "", "\n".join(f"${{field_{name}}}" for name in table.fields_sent)

    values = dict(
        read_context(name, file, protocol.folder) for name, file in prompt.context.items()
    )
    values["schema"] = json.dumps(protocol.schema, ensure_ascii=False)
    values["examples"] = defaults.examples_block(examples, protocol.task.reply == "label")
    system = read_text(protocol.folder / prompt.system_file) if prompt.system_file else None
    system_has_codebook = "${codebook}" in (system or "")
    if protocol.codebook:
        values["codebook"] = protocol.codebook.render()
        system = system and system.replace("${codebook}", values["codebook"])

    if prompt.user_file:
        user = read_text(protocol.folder / prompt.user_file)
        _check_template(study, protocol, protocol.folder / prompt.user_file, user, list(values))
    else:
        user = default_user_prompt(study, protocol)
        # Every request would otherwise pay for it twice.
        user = user.removeprefix("${codebook}\n\n") if system_has_codebook else user
    return defaults.SYSTEM if system is None else system, fill_some(user, values)


def default_user_prompt(study: Study, protocol: Protocol) -> str:
    table = study.config.input
    return defaults.user_prompt(
        codebook=bool(protocol.codebook),
        sent=table.fields_sent,
        keys=escape(", ".join(f'"{field.name}"' for field in protocol.fields)),
        packed=protocol.task.rows_per_request > 1,
        label=protocol.task.reply == "label",
        attached=bool(table.attachment),
        examples=bool(protocol.examples),
    )


def _check_template(
    study: Study, protocol: Protocol, path: Path, template: str, static: list[str]
) -> None:
    table = study.config.input
    cells = [f"field_{name}" for name in table.fields_sent]
    allowed = [*static, "records_json", *cells, "field_record_id"]
    used = list(placeholders(template))
    found = []
    for name, line in used:
        if not name:
            found.append(f"{path}, line {line}: a stray $. Write $$ for a dollar sign.")
        elif name not in allowed:
            found.append(
                f"{path}, line {line}: ${{{name}}} is not a placeholder. Use one of "
                f"{', '.join(allowed)}, or write $$ for a dollar sign."
            )
        elif name.startswith("field_") and protocol.task.rows_per_request > 1:
            found.append(
                f"{path}, line {line}: ${{{name}}} needs one row to a request. "
                "Use ${records_json}, or set task.rows_per_request to 1."
            )
    places_rows = any(name == "records_json" or name.startswith("field_") for name, _ in used)
    if not places_rows and not table.attachment:
        found.append(
            f"{path}: the prompt never shows the row. Add ${{records_json}}, or a field such as "
            "${field_NAME}."
        )
    if protocol.examples and not any(name == "examples" for name, _ in used):
        found.append(f'{path}: "{protocol.name}" has examples. Add ${{examples}} where they go.')
    if found:
        raise StudyError(*found)
