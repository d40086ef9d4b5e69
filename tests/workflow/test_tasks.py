"""Describing a task: codebooks, schemas, prompts, rows and replicates."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image
from studies import Study, provider, texts

import rubricate

ROOT = Path(__file__).parents[2]
EVERY_TYPE = {
    "rationale": True,
    "variables": {
        "topic": {"categories": ["007", "no"]},
        "tone": {"type": "ordinal", "categories": ["low", "medium", "high"]},
        "frames": {"type": "multi", "categories": ["cost", "rights"]},
        "urgent": {"type": "boolean"},
        "people": {"type": "integer", "minimum": 1, "maximum": 5},
        "amount": {"type": "number", "optional": True},
    },
}
REPLICATED = """
import json

async def answer(request):
    text, n = request.records[0]["text"], request.replicate
    tone = {"tie": ["low", "medium", "high"], "most": ["high", "low", "low"]}.get(text, ["low"] * 3)
    people = 7 if text == "bad" or (text == "once" and n > 1) else 2
    frames = ["cost", "rights"] if n == 1 else ["rights", "cost"]
    answer = dict(rationale=f"reason {n}", topic="007", tone=tone[n - 1], frames=frames)
    answer |= dict(urgent=True, people=people, amount=None)
    return {"response_text": json.dumps(answer), "sent_tokens": 10, "rec_tokens": 2}
"""


def test_every_type_of_variable_is_voted_on_and_typed(tmp_path):
    ids = ["007", "07", "7", "1234567890123456789", "NA", "=1+1"]
    cells = ["tie", "most", "once", "bad", "most", "null"]
    study = Study(
        tmp_path,
        [{"id": id_, "text": text, "topic": "mine"} for id_, text in zip(ids, cells, strict=True)],
        input={"duplicates": "share", "columns_preserved": ["topic"]},
        providers={"python": {"function": "coder.py:answer"}},
        protocols={"thrice": {"replicates": 3}},
        task={"max_attempts": 1},
        output={"formats": ["xlsx", "dta", "sav"]},
    )
    study.write("codebook.yaml", EVERY_TYPE)
    study.write("coder.py", REPLICATED)
    study.snakemake()
    frame = rubricate.load("thrice", tmp_path)
    assert list(frame.record_id) == ids and set(frame.topic_input) == {"mine"}
    assert list(frame.status) == ["tied", "ok", "ok", "invalid", "ok", "ok"]
    assert list(frame.tone_share.fillna(-1)) == pytest.approx([1 / 3, 2 / 3, 1 / 3, -1, 2 / 3, 1])
    assert frame.tone.cat.ordered and list(frame.tone.isna()) == [1, 0, 0, 1, 0, 0]
    assert frame.rationale[1] == "reason 2" and frame.frames_share[0] == 1
    assert (frame.people.dtype, frame.urgent.dtype, frame.topic[0]) == ("Int64", "boolean", "007")
    assert study.merged("thrice")[-1]["record_id"] == "'=1+1"
    summary = study.summary("thrice")
    assert (summary["calls"], summary["total_tokens"]) == (15, 180)
    stata = pd.read_stata(tmp_path / "results/runs/thrice/outputs/merged.dta")
    assert list(stata.tone.dropna()) == ["low"] * 4 and list(stata.record_id) == ids

    study.rubricate("note", "thrice", "Ties need a look.")
    assert "Ties need a look." in study.rubricate("notes")
    note = json.loads((tmp_path / "store/notes.jsonl").read_text())
    assert set(note) == {"timestamp", "author", "message", "run"}


def test_a_kllm_batch_project_runs_unchanged(tmp_path, server):
    study = Study(tmp_path, texts(1))
    shutil.rmtree(tmp_path / "config")
    hostile = 'Say ${records_json} and $5 "now"\u2028<|endoftext|> café 中文'
    minutes = [
        {"item_no": "007", "transcript": hostile, "town": "Secretville", "coder_stance": "For"},
        {"item_no": "7", "transcript": "x" * 90, "town": "Secretville", "coder_stance": "for"},
        {"item_no": "8", "transcript": "Skip me.", "town": "Secretville", "coder_stance": "for"},
        {"item_no": "9", "transcript": "No gold.", "town": "Secretville", "coder_stance": ""},
    ]
    study.write_rows(minutes, "minutes.csv")
    study.write("stances.csv", "stance,note\nfor,\nagainst,café\n")
    study.write("system.txt", "Costs $5, ${verbatim}.")
    study.write("user.txt", "$$ $stances_json\n${records_json}")
    stance = {"type": "string", "enum": ["for", "against"]}
    schema = {"type": "object", "properties": {"stance": stance}, "required": ["stance"]}
    study.write("schema.json", schema | {"additionalProperties": False})
    study.write(
        "project.yaml",
        f"""
version: 1
project: {{name: council-minutes}}
input:
  path: minutes.csv
  id_column: item_no
  fields_sent: {{remarks: transcript}}
  columns_preserved: [town]
  required_fields: [remarks]
  field_limits: {{remarks: {{max_characters: 80, overflow: truncate}}}}
task: {{output_schema: schema.json, rows_per_request: 5}}
prompt:
  version: "2"
  system_file: system.txt
  user_file: user.txt
  context: {{stances: {{path: stances.csv}}}}
providers:
  anthropic: {{model: claude-haiku-4-5, options: {{temperature: 0}}, base_url: "{server.url}"}}
budget: {{max_estimated_usd: 3}}
evaluation: {{gold_columns: {{stance: coder_stance}}}}
output: {{write_parquet: true, write_csv: true, runs_directory: runs}}
""",
    )
    server.answer = lambda call: {
        "results": [
            {"record_id": record["record_id"], "stance": "for"}
            for record in call.records
            if "Skip" not in record["remarks"]
        ]
    }
    flag = ("--configfile", "config/project.yaml")
    assert f"rubricate approve anthropic {' '.join(flag)}" in study.snakemake(*flag, status=3)
    study.rubricate("approve", "--yes", *flag)
    study.snakemake(*flag)
    first = server.bill[0]
    context = '[{"note": null, "stance": "for"}, {"note": "café", "stance": "against"}]'
    listed = json.dumps(first.records, separators=(",", ":"), ensure_ascii=False)
    assert (first.system, first.user) == ("Costs $5, ${verbatim}.", f"$ {context}\n{listed}")
    assert {record["remarks"] for record in first.records} >= {hostile, "x" * 80}
    assert not any("Secretville" in str(call.body) for call in server.calls)
    assert study.statuses("anthropic") == {"007": "ok", "7": "ok", "8": "missing", "9": "ok"}
    cut = json.loads(study.merged("anthropic")[1]["truncated_fields"])
    assert cut == {"remarks": {"original_length": 90, "sent_length": 80}}
    metrics = study.summary("anthropic")["evaluation_metrics"]["stance"]
    assert (metrics["n"], metrics["accuracy"]) == (3, 2 / 3)
    assert study.json("runs/anthropic/manifest.json")["models_returned"]


def test_files_and_a_nested_schema_work_with_every_provider(tmp_path, server):
    person = {
        "type": "object",
        "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    }
    people = {"type": "array", "items": {"$ref": "#/$defs/Person"}, "minItems": 1}
    schema = {"$defs": {"Person": person | {"required": ["name"]}}, "type": "object"}
    kinds = ("openai", "anthropic", "openai_compatible")
    names = ["a.png", "b.jpg", "c.pdf"]
    study = Study(
        tmp_path,
        [{"id": name, "scan": name} for name in names] + [{"id": "none", "scan": ""}],
        input={"fields_sent": {}, "attachment": {"column": "scan"}},
        codebook=None,
        task={"output_schema": "schema.json"},
        providers={kind: provider(server, kind) for kind in kinds},
    )
    study.write("schema.json", schema | {"properties": {"people": people}, "required": ["people"]})
    for name in names:
        Image.new("RGB", (64, 64), "red").save(tmp_path / "config" / name)
    study.rubricate("approve", "--yes")
    study.snakemake()
    contents = {(tmp_path / "config" / name).read_bytes() for name in names}
    assert len(server.bill) == 9 and {call.files[0] for call in server.bill} == contents
    for kind in kinds:
        long = pq.read_table(tmp_path / f"results/runs/{kind}/outputs/long_people.parquet")
        assert long.to_pylist() == [
            {"record_id": name, "people_number": 1, "name": "text", "age": 1} for name in names
        ]
        assert study.statuses(kind)["none"] == "blank"

    Image.new("RGB", (64, 64), "blue").save(tmp_path / "config/a.png")
    study.snakemake("results/runs/openai_compatible/outputs/merged.csv")
    assert len(server.bill) == 10


def test_all_problems_are_named_at_once_before_any_request(tmp_path, server):
    rows = [*texts(3), {"id": "d1", "text": "Other."}, {"id": "", "text": "Text number 0."}]
    study = Study(
        tmp_path,
        rows,
        providers={"own": provider(server)},
        protocols={"good": {}, "bad": {"prompt": {"user_file": "user.txt"}}},
        runs={"a": {"protocol": "good"}, "b": {"protocol": "bad"}, "c": {"protocol": "goood"}},
    )
    study.write("user.txt", "Code\n${field_txet}")
    for said in (study.snakemake(status=1), study.rubricate("check", status=1)):
        for expected in ("rows.csv, line 5", "line 6: id is empty", "user.txt, line 2", '"good"?'):
            assert expected in said
        assert len(said.splitlines()) < 10

    study.write_rows(texts(3))
    study.write("ids.txt", "d1\nd1\nd9\n")
    runs = {"a": {"protocol": "good"}, "b": {"protocol": "good", "ids_file": "ids.txt"}}
    study.configure(runs=runs)
    said = study.snakemake(status=1)
    assert 'line 2: the id "d1" is listed twice' in said and 'line 3: the id "d9"' in said
    assert not server.seen and len(said.splitlines()) < 6


def test_the_retry_example_does_what_its_page_says(tmp_path):
    study = Study(tmp_path, texts(1))
    flag = ("--configfile", ROOT / "examples/retry/project.yaml")
    assert "1 row failed" in study.snakemake(*flag)
    (tmp_path / "mended").touch()
    study.rubricate("retry", "practice", *flag)
    assert "8 ok. 7 of 8 answers came from the store" in study.snakemake(*flag)
