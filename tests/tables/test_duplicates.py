"""Rows that repeat an id or a content, against a plain loop over the whole table."""

import random
import re

import pytest
from studies import Study

from rubricate.errors import StudyError
from rubricate.study.load import load_study
from rubricate.study.rows import read_rows
from rubricate.study.screen import ID, POSITION
from rubricate.study.tables import limits

PROVIDERS = {"openai": {"model": "gpt-6-luna"}}


def rows_of(folder, table, **settings):
    Study(folder, table, providers=PROVIDERS, input=settings)
    return read_rows(load_study(folder / "config/config.yaml", folder))


def repeats(table, by_content):
    """The line of each row that repeats a kept one, what it repeats, and the line of that."""
    kept, found = {}, []
    for line, row in enumerate(table, 2):
        marks = [("id", row["id"])]
        if by_content and row["text"].strip():
            marks.append(("content", row["text"]))
        if known := [mark for mark in marks if mark in kept]:
            found.append((line, known[0][0], kept[known[0]]))
        else:
            kept |= dict.fromkeys(marks, line)
    return found


def named(lines):
    found = (re.search(r"line (\d+):.* same (\w+) as line (\d+)", line) for line in lines)
    return [(int(one[1]), one[2], int(one[3])) for one in found]


def drawn(seed, rows, values):
    draw = random.Random(seed)
    texts = ["", " ", *(f"text {n}" for n in range(values))]
    return [{"id": f"d{draw.randrange(values)}", "text": draw.choice(texts)} for _ in range(rows)]


@pytest.fixture(autouse=True)
def many_batches(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 64)


@pytest.mark.parametrize("seed", range(10))
def test_keep_first_drops_and_lists_each_repeat(seed, tmp_path):
    table = drawn(seed, 60, values=5 + 20 * seed)
    rows, expected = rows_of(tmp_path, table, duplicates="keep_first"), repeats(table, True)
    assert named(rows.dropped) == expected
    kept = sorted(set(range(len(table))) - {line - 2 for line, _, _ in expected})
    assert rows.table()[POSITION].to_pylist() == kept
    assert rows.ids.to_pylist() == rows.table()[ID].to_pylist() == [table[at]["id"] for at in kept]


@pytest.mark.parametrize("policy", ["error", "share"])
@pytest.mark.parametrize("seed", range(3))
def test_other_policies_name_each_repeat_that_they_refuse(policy, seed, tmp_path):
    table = drawn(seed, 20, values=30)
    with pytest.raises(StudyError) as refusal:
        rows_of(tmp_path, table, duplicates=policy)
    assert named(refusal.value.problems) == repeats(table, by_content=policy == "error")


def test_rows_without_ids_get_them_from_their_content(tmp_path):
    table = [{"text": text} for text in "aba"]
    rows = rows_of(tmp_path, table, id_column=None, duplicates="share")
    # printf '{"text":"a"}' | sha256sum
    first, _, again = rows.ids.to_pylist()
    assert (first, again) == ("gen_6193c97585a0f731ce7b500b", f"{first}-2")
