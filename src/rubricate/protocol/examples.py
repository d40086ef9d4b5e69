"""Gold rows that a prompt shows: those that a protocol lists, and those that its words quote."""

import re
from typing import Any

import numpy as np

from rubricate.errors import Problems, StudyError, listed
from rubricate.protocol.defaults import Example
from rubricate.protocol.definition import Definition
from rubricate.study.codebook import fold
from rubricate.study.gold import Gold
from rubricate.study.gold_tables import read_gold
from rubricate.study.labels import label_matcher
from rubricate.study.model import Protocol, Study
from rubricate.study.rows import read_rows
from rubricate.study.schema import NULL, AnswerField

# A shorter text may stand in a prompt by chance.
DISTINCTIVE = 20


def read_examples(study: Study, protocol: Protocol) -> list[Example]:
    gold = read_gold(study, read_rows(study))
    rows = {id_: row for row, id_ in enumerate(gold.ids.to_pylist())}
    fields = {field.name: field for field in protocol.fields if field.name in gold.fields}
    limits = {name: limit.max_characters for name, limit in study.config.input.field_limits.items()}
    examples, problems = [], Problems()
    for position, id_ in enumerate(protocol.examples):
        here = ("protocols", protocol.name, "examples", position)
        if id_ not in rows:
            problems.append(study.document.problem(here, f'"{id_}" is not a gold row. Remove it.'))
            continue
        cells = {n: (c[rows[id_]].as_py() or "")[: limits.get(n)] for n, c in gold.texts.items()}
        labels = {name: gold.labels(name)[rows[id_]].as_py() for name in fields}
        answer = {
            name: _as_answer(fields[name], label) if gold.fields[name].counts_null else label
            for name, label in labels.items()
            if label is not None
        }
        if not answer or not any(cells.values()):
            message = f'"{id_}" has no {"text" if answer else "settled label"} to show. Remove it.'
            problems.append(study.document.problem(here, message))
        examples.append(Example(cells, answer))
    problems.raise_any()
    return examples


def _as_answer(field: AnswerField, label: str) -> Any:
    """Gold that counts null has all of the field's labels as text."""
    try:
        return label_matcher(field)(label)
    except KeyError:
        return None if label == NULL else label


def shown_rows(study: Study, gold: Gold, protocol: Protocol, definition: Definition) -> np.ndarray:
    """The rows whose text a protocol shows, by id or in its own words. The holdout is refused."""
    ids, texts = gold.ids.to_pylist(), gold.folded_texts
    named = np.array([id_ in protocol.examples for id_ in ids], bool)
    examples = {text for row in np.flatnonzero(named) for text in texts[row]}
    shown = named | _quoted(texts, examples | _codebook_examples(protocol), definition)
    if leaked := [f'"{ids[row]}"' for row in np.flatnonzero(shown & (gold.splits == gold.holdout))]:
        raise StudyError(
            f'{study.document.path}: protocol "{protocol.name}" shows the holdout row '
            f"{listed(leaked)} as an example, so the holdout would flatter it. Remove that text "
            "from its `examples`, codebook or prompt."
        )
    return shown


def _codebook_examples(protocol: Protocol) -> set[str]:
    variables = protocol.codebook.variables.values() if protocol.codebook else []
    categories = [category for variable in variables for category in variable.categories]
    return {fold(text) for c in categories for text in (*c.examples, *c.counterexamples)}


def _quoted(texts: list[tuple[str, ...]], examples: set[str], definition: Definition) -> np.ndarray:
    gists = [gist for labels in definition.categories.values() for gist in labels.values()]
    prompt = fold("\n".join([definition.system, definition.user.replace("$$", "$"), *gists]))
    starts = {prompt[at : at + DISTINCTIVE] for at in range(len(prompt))}

    def is_quoted(cells: tuple[str, ...]) -> bool:
        longest = max(cells, key=len, default="")
        likely = longest in examples or (
            len(longest) >= DISTINCTIVE and longest[:DISTINCTIVE] in starts
        )
        return likely and all(re.search(rf"(?<!\w){re.escape(c)}(?!\w)", prompt) for c in cells)

    return np.array([is_quoted(cells) for cells in texts], bool)
