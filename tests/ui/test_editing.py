"""Edits of YAML, judged by another parser's reading and by the comments that are left."""

import copy
import random
import re

import pytest
import yaml

from rubricate.errors import StudyError
from rubricate.study import editing
from rubricate.study.document import read_document

TEXT = """\
# head
name: Topics  # inline
empty:
flow: {a: one, b: [x, y], c: {}}  # after flow
wrapped: [p,  # inside flow
          q]

# before variables
variables:
  topic:
    definition: >-  # on header
      Folded over
      two lines.
    # before categories
    categories:
    - label: 007
      include:
        - first
        # between items
        - second

    # between categories
    - {label: no, definition: 'It''s'}
    - bare
    type: multi
  tone:
    categories:
      - label: calm
      - label: angry
        definition: |
          Loud.

    # before type
    type: ordinal
last: é😀"""
VALUES = [
    "",
    "no",
    "null",
    "007",
    "a: b",
    "# no",
    "x, y",
    "two\nlines",
    " é😀 ",
    "- a",
    "[",
    "\u2028",
]


def read(text):
    return yaml.load(text, yaml.BaseLoader)


def places(node, at=()):
    items = node.items() if isinstance(node, dict) else enumerate(node)
    for key, item in items if not isinstance(node, str) else ():
        yield (*at, key), item
        yield from places(item, (*at, key))


def parent_of(content, at):
    for step in at[:-1]:
        content = content[step]
    return content


@pytest.mark.parametrize("seed", range(60))
def test_any_sequence_of_edits_changes_just_those_values(seed, tmp_path):
    chance, text, expected = random.Random(seed), TEXT, read(TEXT)
    for turn in range(8):
        at, old = chance.choice(list(places(expected)))
        word, parent = chance.choice(VALUES), parent_of(expected, at)
        value = chance.choice([word, word, [word, "z"], {"k": word}, [{"k": {"j": [word]}}]])
        act = chance.choice(["put", "add", "remove"])
        if act == "remove":
            text = editing.remove(text, at)
            del parent[at[-1]]
        elif act == "add" and not isinstance(old, str):
            step = len(old) if isinstance(old, list) else f"{word}{turn}"
            text = editing.put(text, (*at, step), value)
            old.append(value) if isinstance(old, list) else old.update({step: value})
        else:
            text = editing.put(text, at, value)
            parent[at[-1]] = value
        expected = copy.deepcopy(expected)
        assert read(text) == expected, text
        assert read_document(tmp_path / "file.yaml", text).content == expected


def test_changing_any_text_keeps_every_comment_and_all_other_lines():
    for at, old in places(read(TEXT)):
        if isinstance(old, str):
            text = editing.put(TEXT, at, "new")
            assert re.findall("#.*", text) == re.findall("#.*", TEXT)
            assert len(set(text.split("\n")) - set(TEXT.split("\n"))) == 1


def test_removing_an_entry_keeps_the_comment_of_the_next():
    text = editing.remove(TEXT, ("variables", 0, "categories", 0))
    assert "# between categories" in text and "007" not in text


def test_a_value_that_others_share_is_left_alone():
    with pytest.raises(StudyError, match="anchor"):
        editing.put("a: &shared {x: 1}\nb: *shared\n", ("b", "x"), "2")
