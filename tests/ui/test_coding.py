"""From a coder's key to the gold set."""

import csv
import html
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from apps import App
from PIL import Image
from studies import LABELS, Study, kill, texts, wait_until

from rubricate.study.gold_tables import read_gold
from rubricate.study.load import load_study
from rubricate.study.rows import read_rows

LOCAL = {"local": {}}


def gold_of(study):
    loaded = load_study(root=study.folder)
    return read_gold(loaded, read_rows(loaded))


def by_id(gold, column):
    pairs = zip(gold.ids.to_pylist(), column.to_pylist(), strict=True)
    return {id_: label for id_, label in pairs if label is not None}


def test_coders_in_two_processes_lose_nothing_to_each_other_or_a_kill(tmp_path):
    study = Study(tmp_path, texts(400), providers=LOCAL)
    saved = {name: {} for name in ("a", "b", "c", "d")}
    enough = threading.Event()

    def code(app, coder):
        with suppress(httpx.TransportError):
            for number in range(400):
                app.label(coder, f"d{number}", label=(label := LABELS[(number + ord(coder)) % 3]))
                saved[coder][f"d{number}"] = label
        assert enough.is_set()

    with App(study) as one, App(study) as other, ThreadPoolExecutor(4) as pool:
        coding = [pool.submit(code, *pair) for pair in zip([one, other] * 2, saved, strict=True)]
        wait_until(lambda: min(map(len, saved.values())) >= 15 or any(c.done() for c in coding))
        enough.set()
        kill(one.process), kill(other.process)
        [future.result() for future in coding]
    with App(study) as again:
        again.label("e", "d0", label="no")
    gold = gold_of(study)
    for coder, labels in saved.items():
        assert labels.items() <= by_id(gold, gold.coders("label")[coder]).items()


def test_awkward_ids_labels_and_notes_come_back_as_typed(tmp_path):
    ids, labels = ["=1+1", "007", 'a,"b"', "-x"], ["-", "NA", "007", "é; ü"]
    rows = [{"id": id_, "text": f"Text {id_}"} for id_ in ids]
    study = Study(tmp_path, rows, providers=LOCAL)
    variables = {"one": {"categories": labels}, "many": {"type": "multi", "categories": labels}}
    typed = {"size": {"type": "number"}, "who": {"type": "text"}}
    study.write("codebook.yaml", {"variables": variables | typed})
    note = '=cmd|"x",\nsecond line'
    with App(study) as app:
        app.label("Zoë", "007", note="skipped")
        assert "gold" not in (tmp_path / "config/config.yaml").read_text()
        for number, id_ in enumerate(ids):
            app.label("Zoë", id_, note, one=labels[number], many=labels[:number])
            app.label(" zoë ", id_, size="-1.234", who="@name")
        for wrong in ({"one": "other"}, {"size": "inf"}, {"many": "NA"}, {"gone": "x"}):
            app.refusal("/code/answer", {"coder": "Zoë", "id": "007", "answers": wrong})
        for coder in ("Adjudicated", "=x", ""):
            app.refusal("/code/answer", {"coder": coder, "id": "007"})
        app.refusal("/code/answer", {"coder": "Zoë", "id": "7"})
        own = {row["id"]: row for row in app.queue("ZOË")}
    assert [own[id_]["answers"]["one"] for id_ in ids] == labels
    assert {row["note"] for row in own.values()} == {note}
    gold = gold_of(study)
    assert gold.labels("one").to_pylist() == labels
    assert gold.labels("many").to_pylist() == [labels[:number] for number in range(4)]
    assert gold.labels("size").to_pylist() == [-1.234] * 4
    assert gold.labels("who").to_pylist() == ["@name"] * 4
    with (tmp_path / "config/data/coded-in-app.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]


def test_gold_columns_of_a_legacy_input_stay_beside_the_apps(tmp_path):
    gold = {"coders": {"label": ["a", "b"]}}
    study = Study(tmp_path, texts(1), providers=LOCAL, gold=gold, input={"csv_encoding": "cp1252"})
    table = "id,text,a,b,label\nd0,Café,yes,no,maybe\nd1,Thé,,,maybe\n"
    study.write("rows.csv", table.encode("cp1252"))
    with App(study) as app:
        assert [row["id"] for row in app.queue("A")] == ["d1"]
        app.label("Zoë", "d1", label="no")
        [disputed] = app.ask("/adjudicate/queue")["rows"]
        assert disputed["votes"] == {"label": {"a": "yes", "b": "no"}}
        app.ask("/adjudicate/answer", {"id": "d0", "answers": {"label": "yes"}})
    gold = gold_of(study)
    assert gold.labels("label").to_pylist() == ["yes", "no"]
    assert list(gold.coders("label")) == ["a", "b", "Zoë"]


def test_an_attached_picture_is_shown_with_its_row(tmp_path):
    table = {"attachment": {"column": "scan"}}
    study = Study(tmp_path, [texts(1)[0] | {"scan": "a.png"}], providers=LOCAL, input=table)
    Image.new("RGB", (8, 8)).save(tmp_path / "config/a.png")
    with App(study) as app:
        picture = app.client.get(app.ask("/code/text", id="d0")["file"]["url"])
    assert picture.content == (tmp_path / "config/a.png").read_bytes()


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """The model says "maybe" to all, and is wrong on each gold row."""
    rows = [row | {"theirs": "maybe", "party": "secret"} for row in texts(60)]
    study = Study(
        tmp_path_factory.mktemp("measured"),
        rows,
        input={"columns_preserved": ["party"]},
        runs={"model": {"columns": {"label": "theirs"}}},
        gold={"path": "gold.csv", "columns": {"label": "truth"}},
        validation=["model"],
    )
    study.write_rows([{"id": f"d{n}", "truth": LABELS[n % 2]} for n in range(20)], "gold.csv")
    with App(study) as app:
        app.ask("/errors/tune", {})
        assert app.workflow_ended()["state"] == "finished"
        yield study, app


def test_errors_are_those_of_dev_rows_alone(measured):
    study, app = measured
    gold = study.table("gold/splits.csv")

    def shown(**query):
        page = html.unescape(app.page("/errors", **query))
        return {f"d{number}" for number in re.findall(r"Text number (\d+)", page)}

    dev = [row for row in gold if row["split"] == "dev"]
    assert len(dev) == 12 and shown() == {row["record_id"] for row in dev}
    assert shown(gold="no", predicted="maybe") == {
        r["record_id"] for r in dev if r["label"] == "no"
    }
    assert shown(field="../validation/model") == shown()


def test_a_drawn_sample_is_coded_blind_and_lands_in_the_holdout(measured):
    study, app = measured
    study.rubricate("sample", 6, "--stratify", "--run", "model", "--out", "config/sheet.csv")
    with (study.folder / "config/sheet.csv").open(encoding="utf-8-sig") as file:
        drawn = [row["id"] for row in csv.DictReader(file)]
    before = app.page("/code", coder="b", set="sample-1")
    for id_ in drawn:
        app.label("a", id_, "a's note", label="yes")
    assert app.page("/code", coder="b", set="sample-1") == before
    assert app.queue("b", "sample-1") == [{"id": id_} for id_ in drawn]
    assert all(row.keys() == {"id"} for row in app.queue("b", "labelled"))
    assert app.ask("/code/text", id="d3") == {"cells": [["text", "Text number 3."]], "file": None}

    app.label("b", drawn[0], label="no")
    assert [row["id"] for row in app.ask("/adjudicate/queue")["rows"]] == drawn[:1]
    app.ask("/adjudicate/answer", {"id": drawn[0], "answers": {"label": "no"}})
    assert app.run_workflow()["state"] == "finished"
    gold = {row["record_id"]: row for row in study.table("gold/splits.csv")}
    assert [gold[id_]["label"] for id_ in drawn] == ["no", *["yes"] * 5]
    assert {(gold[id_]["split"], gold[id_]["probability"]) for id_ in drawn} == {("test", "0.15")}
    assert len(gold) == 26
