"""Taking the rows' texts out of prompts, for a study that may not share them."""

import re
from collections.abc import Iterator
from os.path import commonprefix

import pyarrow as pa
import pyarrow.compute as pc

from rubricate.study import tables
from rubricate.study.gold import Gold
from rubricate.study.model import Study
from rubricate.study.rows import source_of

MARK = "[text withheld]"
# Fewer letters than these may stand in a prompt by chance.
DISTINCTIVE = 16
# JSON escapes are skipped, so that a text is found inside JSON too.
LETTER = re.compile(r"\\[nrt]|([^\W_])")


def _letters(text: str) -> tuple[str, list[int]]:
    """The letters and digits, which outlast quoting and wrapping, and where each one stands."""
    found = [match for match in LETTER.finditer(text) if match[1]]
    return "".join(match[1].lower()[0] for match in found), [match.start() for match in found]


class Withholder:
    """Removes the examples of protocols and codebooks, and any row quoted from its start."""

    def __init__(self, study: Study, prompts: list[str]) -> None:
        examples = {text for text in _examples(study) if text.strip()}
        longest_first = sorted(examples, key=lambda text: (-len(text), text))
        written = [form for text in longest_first for form in (text, text.replace("$", "$$"))]
        self._examples = re.compile(
            rf"(?<!\w)({'|'.join(map(re.escape, written)) or '(?!)'})(?!\w)"
        )
        self._quotes = {_letters(text)[0] for text in (*examples, *_likely_quoted(study, prompts))}

    def __call__(self, prompt: str) -> str:
        letters, places = _letters(prompt)
        spans = []
        for quote in (quote for quote in self._quotes if len(quote) >= DISTINCTIVE):
            for match in re.finditer(re.escape(quote[:DISTINCTIVE]), letters):
                length = len(commonprefix([quote, letters[match.start() :]]))  # noqa: RUF071
                spans.append((places[match.start()], places[match.start() + length - 1] + 1))
        kept, done = [], 0
        for start, stop in sorted(spans):
            kept += [prompt[done:start], MARK] if start >= done else []
            done = max(done, stop)
        return self._examples.sub(MARK, "".join([*kept, prompt[done:]]))


def _examples(study: Study) -> Iterator[str]:
    for protocol in study.protocols.values():
        for variable in protocol.codebook.variables.values() if protocol.codebook else ():
            for category in variable.categories:
                yield from (*category.examples, *category.counterexamples)
    ids = [id_ for protocol in study.protocols.values() for id_ in protocol.examples]
    if ids and (path := study.results / "gold/gold.parquet").exists():
        gold, limits = Gold.load(path), study.config.input.field_limits
        for name, texts in gold.texts.items():
            most = limits[name].max_characters if name in limits else None
            cells = texts.filter(pc.is_in(gold.ids, pa.array(ids))).drop_null().to_pylist()
            yield from (cell[:most] for cell in cells)


def _likely_quoted(study: Study, prompts: list[str]) -> Iterator[str]:
    settings, letters = study.config.input, _letters(" ".join(prompts))[0]
    columns = list(dict.fromkeys(settings.fields_sent.values()))
    starts = {letters[at : at + DISTINCTIVE] for at in range(len(letters) - DISTINCTIVE + 1)}
    if not (columns and starts):
        return
    known = pa.array(starts, pa.string())
    for batch in tables.scan(source_of(study, settings.path, settings), columns):
        for cells in (tables.as_text(batch[column]) for column in columns):
            head = pc.utf8_slice_codeunits(cells, 0, 4 * DISTINCTIVE)
            head = pc.utf8_lower(pc.replace_substring_regex(head, r"\\[nrt]|[^\pL\pN]", ""))
            quoted = pc.is_in(pc.utf8_slice_codeunits(head, 0, DISTINCTIVE), known)
            yield from cells.filter(quoted).to_pylist()
