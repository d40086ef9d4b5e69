"""Any text survives the whole way, to every format, and the cases that other tools got wrong."""

import json
import random
import re
import string
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from faults.direct import Direct, both
from python_calamine import CalamineWorkbook
from standin import Error, Say
from studies import Study, provider, texts

from rubricate.steps import export
from rubricate.steps.job import Job

AWKWARD = [
    *"\",;\t|\n '=+-@\\$\ufeff\u2028\x85\x1b\u202e\u0301😀中",
    *("${field_text}", "_x000A_", "NA", "null", "007", "1e5", "<|endoftext|>", "</row>", "```"),
]
ECHO = {"type": "object", "properties": {"echo": {"type": "string"}}, "required": ["echo"]}


def any_text(rng):
    def piece():
        point = rng.choice([rng.randrange(14, 0x300), rng.randrange(0xE000, 0x110000)])
        return rng.choice([chr(point), rng.choice(AWKWARD), rng.choice(AWKWARD)])

    # SPSS drops spaces at the end of a text.
    return "".join(piece() for _ in range(rng.randrange(6))) + rng.choice(string.ascii_letters)


def echo(call):
    return {"results": [{"record_id": r["record_id"], "echo": r["text"]} for r in call.records]}


def exported(study, suffix):
    outputs = study.folder / "results/runs/own/outputs"
    summary = outputs.parent / "run_reports/run_summary.json"
    files = SimpleNamespace(merged=outputs / "merged.parquet", summary=summary)
    export.run(Job(None, "", None, files, [path := outputs / f"merged.{suffix}"]))
    if suffix == "xlsx":
        header, *cells = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
        return [dict(zip(header, row, strict=True)) for row in cells]
    return getattr(pyreadstat, f"read_{suffix}")(path)[0].to_dict("records")


pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")
SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 12))]


@pytest.mark.parametrize("seed", SEEDS)
def test_any_text_comes_back_in_every_format(tmp_path, server, seed):
    rng, server.answer = random.Random(seed), echo
    ids = dict.fromkeys(any_text(rng) for _ in range(60))
    rows = [{"id": id_, "text": any_text(rng), "kept": "secret" + any_text(rng)} for id_ in ids]
    kind = ["openai_compatible", "openai", "anthropic"][seed % 3]
    name = ["rows.csv", "rows.jsonl", "rows.parquet"][(seed + seed // 3) % 3]
    study = Direct(
        tmp_path,
        rows,
        input={"path": name, "columns_preserved": ["kept"], "duplicates": "share"},
        codebook=None,
        task={"output_schema": "schema.json", "rows_per_request": 7},
        providers={"own": provider(server, kind, poll_seconds=0.01)},
    )
    study.write("schema.json", ECHO)
    study.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "config/rows.parquet")
    study.approve()
    study.finish()

    assert not any("secret" in json.dumps(call.body) for call in server.calls)
    expected = [
        {"record_id": r["id"], "text": r["text"], "kept": r["kept"], "echo": r["text"]}
        | {"status": "ok"}
        for r in rows
    ]
    merged = tmp_path / "results/runs/own/outputs/merged.parquet"
    assert pq.read_table(merged).to_pylist() == expected
    for row, wanted in zip(study.merged("own"), expected, strict=True):
        for column, cell in row.items():
            assert cell in (wanted[column], "'" + wanted[column]) and cell[0] not in "=+-@"
    for suffix in ("xlsx", "dta", "sav"):
        assert exported(study, suffix) == expected, suffix


@both
def test_ids_and_cells_that_look_like_something_else_stay_as_typed(tmp_path, server, kind):
    ids = ["007", "07", "7", "1234567890123456789", "NA", "https://example.org/é" + "x" * 180]
    cells = ["null", "None", "<|endoftext|>", "1234567890123456781", "café 中文", "NaN"]
    numbers = ["", *(f"123456789012345678{digit}" for digit in range(5))]
    rows = [
        {"id": id_, "text": text, "big": number, "human": "None"}
        for id_, text, number in zip(ids, cells, numbers, strict=True)
    ]
    study = Direct(
        tmp_path,
        rows,
        input={"fields_sent": {"text": "text", "big": "big"}},
        providers={"own": provider(server, kind, poll_seconds=0.01)},
        gold={"columns": {"label": "human"}},
    )
    study.write("codebook.yaml", "variables:\n  label:\n    categories: [None, Some]\n")
    study.approve()
    study.finish()
    merged = [(row["record_id"], row["text"], row["big"]) for row in study.merged("own")]
    assert merged == list(zip(ids, cells, numbers, strict=True))
    assert {row["record_id"]: row["label"] for row in study.table("gold/splits.csv")} == (
        dict.fromkeys(ids, "None")
    )
    for row in rows:
        assert any(row["text"] in call.user and row["big"] in call.user for call in server.bill)
    assert [row["record_id"] for row in exported(study, "xlsx")] == ids


def test_repeated_and_blank_ids_are_named(tmp_path, server):
    rows = [row | {"id": id_} for row, id_ in zip(texts(4), ["d1", "d1", "d2", ""], strict=True)]
    message = Direct(tmp_path, rows, providers={"own": provider(server)}).rubricate(
        "check", status=1
    )
    assert re.search(r'line 3: .*"d1".* line 2', message) and "line 5: id is empty" in message


def test_rows_that_share_a_text_and_stop_after_one_answer_all_get_each_draw(tmp_path, server):
    labels = iter(["yes", "no", "no"])
    server.answer, server.credit = lambda call: {"label": next(labels)}, 1
    study = Direct(
        tmp_path,
        [{"id": id_, "text": "The same."} for id_ in (1, 2, 3)],
        input={"duplicates": "share"},
        providers={"own": provider(server)},
        protocols={"own": {"replicates": 3}},
    )
    assert "2 of 3 answers are pending" in study.build()
    server.credit = None
    study.finish()
    answers = study.table("runs/own/outputs/results.csv")
    assert [(row["record_id"], row["replicate"]) for row in answers] == [
        (id_, replicate) for id_ in "123" for replicate in "123"
    ]
    assert [row["label"] for row in study.merged("own")] == ["no"] * 3 and len(server.bill) == 3


@both
def test_a_cut_list_is_not_an_empty_one_and_bounds_hold_locally(tmp_path, server, kind):
    replies = {
        "number 1.": Say('{"score": 1, "found": []}', "truncated"),
        "number 2.": {"score": 7, "found": []},
        "number 3.": {"score": 5, "found": []},
    }
    server.answer = lambda call: next((r for n, r in replies.items() if n in call.user), None)
    score = {"type": "integer", "minimum": 1, "maximum": 5}
    properties = {"score": score, "found": {"type": "array", "items": {"type": "string"}}}
    study = Direct(
        tmp_path,
        texts(4),
        codebook=None,
        task={"output_schema": "schema.json"},
        providers={"own": provider(server, kind, poll_seconds=0.01)},
    )
    study.write("schema.json", {"type": "object", "properties": properties})
    study.approve()
    study.finish()
    found = [(row["status"], row["found"]) for row in study.merged("own")]
    assert found[1:] == [("truncated", ""), ("invalid", ""), ("ok", "[]")]
    assert all(failure["cost_usd"] > 0 for failure in study.failures("own"))


def test_a_line_with_no_status_and_no_body_is_asked_again_alone(tmp_path, server):
    server.hold = True
    study = Direct(
        tmp_path, texts(11), providers={"own": provider(server, "openai", poll_seconds=0.01)}
    )
    study.approve()
    study.build(wait=False)
    server.finish()
    (batch,) = server.batches.values()
    output = server.files[batch.given["output_file_id"]]
    lost, *kept = output["content"].splitlines(keepends=True)
    output["content"] = b"".join(kept)
    empty = {"custom_id": json.loads(lost)["custom_id"], "response": {"status_code": 0}}
    errors = server._store("errors.jsonl", "batch_output", json.dumps(empty).encode())
    batch.given["error_file_id"], server.hold = errors["id"], False
    study.finish()
    assert list(study.statuses("own").items()) == [(row["id"], "ok") for row in texts(11)]
    assert [len(batch.custom_ids) for batch in server.batches.values()] == [10, 1]


def test_batches_are_split_by_count_and_bytes_and_a_failed_one_gives_its_reason(tmp_path, server):
    rows = [row | {"text": row["text"] + "x" * 20_000 * (n < 4)} for n, row in enumerate(texts(30))]
    limits = {"max_requests_per_batch": 8, "max_batch_bytes": 30_000, "poll_seconds": 0.01}
    study = Direct(tmp_path, rows, providers={"own": provider(server, "openai", **limits)})
    study.approve()
    server.fail("create", Error(400, "invalid_json_schema", "The provider's own words."))
    assert "The provider's own words" in study.build()
    study.finish()
    for batch in server.batches.values():
        assert len(batch.bodies) <= 8 and len(json.dumps(batch.bodies)) < 30_000
    assert len(server.bill) == 30


@pytest.mark.slow
def test_an_ascii_locale_gives_the_same_bytes(tmp_path, server):
    rows = [{"id": "é", "text": "café 中文"}, {"id": "中", "text": "😀"}]
    study = Study(tmp_path, rows, providers={"own": provider(server)})
    study.write("codebook.yaml", "variables:\n  label:\n    categories: [sí, 不]\n")
    study.snakemake()
    tables = study.csv_bytes()
    study.delete_results()
    study.environment |= {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    study.rubricate("check")
    study.snakemake()
    assert study.csv_bytes() == tables and len(server.bill) == 2


@pytest.mark.parametrize("scale", [["low", "medium", "high"], ["2", "9", "10"]])
def test_an_ordinal_scale_is_ranked_in_the_codebooks_order(tmp_path, server, scale):
    human, model = [0, 0, 1, 1, 2, 2, 2, 0], [0, 1, 1, 2, 2, 0, 2, 0]
    server.answer = lambda call: {
        "label": scale[model[int(re.findall(r"number (\d)", call.user)[0])]]
    }
    rows = [
        row | {"human": scale[n], "split": "test"} for row, n in zip(texts(8), human, strict=True)
    ]
    study = Direct(
        tmp_path,
        rows,
        providers={"own": provider(server)},
        gold={"columns": {"label": "human"}, "split_column": "split"},
        validation=["own"],
    )
    study.write("codebook.yaml", {"variables": {"label": {"type": "ordinal", "categories": scale}}})
    study.finish()
    (scores,) = study.table("validation/own/scores.csv")
    # As scikit-learn's cohen_kappa_score gives for the ranks.
    assert float(scores["quadratic_kappa"]) == pytest.approx(0.5)
