"""Any reply is an answer or a failure, and damage to the store costs at most its own lines."""

import json
import random
import shutil

import jsonschema
import pyarrow as pa
import pytest
from faults.direct import Direct, each_billed_once
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import provider, texts

from rubricate.errors import StudyError
from rubricate.protocol.definition import Definition
from rubricate.protocol.replies import Failure, ReplyReader
from rubricate.results.columns import storage
from rubricate.store.journal import Reader, seal

SCHEMA = {
    "type": "object",
    "properties": {
        "label": {"enum": ["yes", "no"]},
        "n": {"type": ["integer", "null"]},
        "x": {"type": "number"},
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
        "any": {},
    },
    "required": ["label"],
    "$defs": {"item": {"type": "object", "properties": {"label": {"type": "string"}}}},
}
NAMES = st.sampled_from([*SCHEMA["properties"], "results", "record_id"])
SCALARS = st.one_of(
    st.sampled_from(["yes", " NO ", "r1", "R2", None, True, 2**63, -(2**63), 2.0**63, 10**400]),
    st.integers(),
    st.floats(),
    st.text(st.characters(), max_size=4),
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner), max_leaves=6
)
ANSWERS = st.fixed_dictionaries(
    {"label": st.sampled_from(["yes", " NO "]), "record_id": st.sampled_from(["r1", "r2", 1])},
    optional=dict.fromkeys(["n", "x", "items", "any"], VALUES),
)
JSON = (VALUES | ANSWERS | st.fixed_dictionaries({"results": st.lists(ANSWERS)})).map(json.dumps)
FRAMES = st.sampled_from(["%s", "%s", "```json\n%s\n```", "<think>{</think>%s", "[%s]", "%s}"])
REPLIES = st.builds(str.__mod__, FRAMES, JSON) | st.text()


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def reader_for(user="${records_json}"):
    blank = dict.fromkeys(["kind", "model", "identity", "system"], "")
    task = {"user": user, "schema": SCHEMA, "reply": "json", "rows_per_request": 2}
    return ReplyReader(Definition(**blank, **task, options={}))


@seeded(200)
@given(REPLIES, st.integers(1, 2))
def test_an_answer_always_fits_the_schema_and_its_columns(text, rows):
    outcomes = reader_for().read(text, rows)
    assert len(outcomes) == rows
    for answer in (outcome for outcome in outcomes if not isinstance(outcome, Failure)):
        jsonschema.Draft202012Validator(SCHEMA).validate(answer)
        for name, node in SCHEMA["properties"].items():
            kind, convert = storage(node, SCHEMA)
            stored = pa.array([convert(answer.get(name))], kind)[0].as_py()
            assert name not in ("label", "n") or stored == answer.get(name)


@pytest.mark.parametrize(
    "text",
    [
        "[" * 10**6,
        '{"label": "yes", "any": ' + "[" * 900 + "]" * 900 + "}",
        '{"label": "yes", "n": 1' + "0" * 10**5 + "}",
        '{"label": "yes", "x": NaN}',
        '{"label": "yes", "x": 1e999}',
        '{"label": "yes", "any": "\\ud800"}',
        '{"label": "yes", "n": "3"}',
        '{"n": 3}',
        "<think>" * 10**5,
        "```" * 10**5 + "x",
    ],
    ids=lambda text: text[:30],
)
def test_a_reply_that_cannot_be_used_or_stored_is_invalid(text):
    assert [outcome.status for outcome in reader_for("${field_text}").read(text, 1)] == ["invalid"]


def damaged(content, rng):
    start = rng.randrange(len(content))
    stop = start + rng.choice([0, 1, 1, 30, len(content)])
    return content[:start] + rng.choice([b"", b"\0" * 9, b"\n", rng.randbytes(3)]) + content[stop:]


def test_the_reader_gives_the_undamaged_lines_and_names_the_others(tmp_path):
    lines = [seal({"number": number, "text": "é\u2028\r" * number}) for number in range(6)]
    path, rng = tmp_path / "file.jsonl", random.Random(1)
    for _ in range(500):
        content = damaged(b"".join(lines), rng)
        path.write_bytes(content)
        reader, found = Reader(tmp_path), content.split(b"\n")
        intact = [line for line in found if line + b"\n" in lines]
        assert [line.rstrip(b"\n") for _, line in reader.new_lines()] == intact
        assert reader.intact_lines(path.name) == len(intact)
        assert reader.damage == [
            f"{path}, line {number}"
            for number, line in enumerate(found[:-1], 1)
            if line.strip() and line not in intact
        ]


def test_a_damaged_reply_is_named_and_costs_only_itself(tmp_path, server):
    study = Direct(tmp_path, texts(10), providers={"own": provider(server)})
    study.finish()
    (path,) = study.stored("answers")
    lines = path.read_bytes().splitlines(keepends=True)
    lines[4] = lines[4].replace(b"label", b"lapel")
    path.write_bytes(b"".join(lines) + lines[0][:50])
    assert f"{path.name}, line 5" in study.build() and each_billed_once(server, 10)
    study.rubricate("retry", "own")
    study.finish()
    assert len(server.bill) == 11 and f"{path.name}, line 5" in "".join(study.closing_lines)


@pytest.mark.parametrize("trials", [8, pytest.param(150, marks=pytest.mark.slow)])
def test_damage_to_any_file_of_the_store_buys_nothing_and_changes_no_result(
    tmp_path, server, trials
):
    rows = [row | {"human": "yes"} for row in texts(8)]
    study = Direct(
        tmp_path / "whole",
        rows,
        providers={"own": provider(server, "openai", poll_seconds=0.01)},
        gold={"columns": {"label": "human"}},
    )
    study.approve()
    study.finish()
    study.rubricate("note", "own", "A note.")
    merged, rng = study.merged("own"), random.Random(2)
    for trial in range(trials):
        copy = Direct(shutil.copytree(study.folder, tmp_path / str(trial)))
        path = rng.choice([*copy.stored(""), copy.folder / "store/FORMAT"])
        path.write_bytes(damaged(path.read_bytes(), rng))
        for command in ("status", "verify"):
            copy.rubricate(command, status=None)
        try:
            stop = copy.build()
        except StudyError as error:
            stop = str(error)
        assert path.name in stop if stop else copy.merged("own") == merged
        assert each_billed_once(server, 8)
