"""Packages of studies whose data comes in other shapes."""

import csv
import shutil

import pytest
import xlsxwriter
from PIL import Image
from planted import holding, reproduce, tables_in
from studies import KEY, Study

pytestmark = pytest.mark.slow
CODER = """
import json, zlib

def answer(request):
    number = zlib.crc32(request.user.encode())
    tags = ["a", "b"][: number % 3]
    answer = {"score": number % 3 + 1, "tags": tags, "loud": number % 2 == 0}
    return json.dumps(answer | {"why": "WORDS"})
"""
SCHEMA = {
    "type": "object",
    "properties": {
        "score": {"type": "integer", "enum": [1, 2, 3]},
        "tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
        "loud": {"type": "boolean"},
        "why": {"type": "string"},
    },
    "required": ["score", "tags", "loud", "why"],
    "additionalProperties": False,
}
PYTHON = {"coder": {"kind": "python", "function": "coder.py:answer"}}


def rebuilt(study, place):
    study.snakemake("replication")
    package = shutil.copytree(study.folder / "results/replication", place)
    ended = reproduce(package)
    assert ended.returncode == 0, ended.stdout
    return package, tables_in(package / "rebuilt/results")


def own_tables(study):
    found = tables_in(study.folder / "results")
    return {name: data for name, data in found.items() if not name.startswith("replication/")}


def test_a_workbook_without_ids_with_a_schema_and_a_drawn_sample(tmp_path):
    study = Study(tmp_path / "study", [{"text": ""}])
    with xlsxwriter.Workbook(study.folder / "config/rows.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "year", "size", "phone"])
        for n in range(1, 101):
            cells = [None] * 3 if n == 4 else [f"@you WORDS {n}\r\n", 2000 + n % 2, n / 8]
            sheet.write_row(n, 0, [*cells, "PRIVATE"])
    study.write("coder.py", CODER)
    study.write("schema.json", SCHEMA)
    table = {"path": "rows.xlsx", "id_column": None, "fields_sent": ["text", "size"]}
    study.configure(input=table, codebook=None, providers=PYTHON)
    study.configure(task={"output_schema": "schema.json"})
    study.snakemake()
    study.rubricate("sample", 50, "--stratify", "--field", "score", "--out", "config/sheet.csv")
    with (study.folder / "config/sheet.csv").open(newline="", encoding="utf-8-sig") as file:
        sheet = list(csv.DictReader(file))
    labels = [{"score": n % 3 + 1, "tags": "a", "loud": n % 2, "why": "WORDS"} for n in range(50)]
    study.write_rows([row | own for row, own in zip(sheet, labels, strict=True)], "sheet.csv")
    study.configure(
        gold={"path": "sheet.csv", "columns": {name: name for name in labels[0]}},
        validation=["coder"],
        estimates={
            "scores": {"share": "score", "by": "year"},
            "tagged": {"share": "tags"},
            "fit": {"formula": "I(score > 1) ~ loud + year"},
        },
    )
    package, tables = rebuilt(study, tmp_path / "whole")
    assert tables == own_tables(study)
    assert holding(package / "config", "PRIVATE") == []

    study.configure(sharing={"texts": False})
    package, tables = rebuilt(study, tmp_path / "textless")
    for name in ("scores", "tagged", "fit"):
        assert tables[f"estimates/{name}.csv"] == own_tables(study)[f"estimates/{name}.csv"]
    for word in ("you WORDS", "gen_"):
        assert [name for name in holding(package, word) if "software/" not in name] == []


def test_attachments_lists_of_ids_gold_in_the_input_and_labels_made_elsewhere(tmp_path):
    names = ["yes", "no", "maybe"]
    rows = [
        {"id": f"0{n}", "scan": f"{n}.png", "human": names[n % 2] * (n < 20)} for n in range(24)
    ]
    study = Study(tmp_path / "study", rows)
    (study.folder / "config/scans").mkdir()
    for n, name in enumerate([*range(24), "PRIVATE"]):
        Image.new("L", (2, 2), n).save(study.folder / f"config/scans/{name}.png")
    theirs = [{"id": f"0{n}", "gpt": names[n % 4 == 0], "x": "PRIVATE"} for n in range(24)]
    study.write_rows(theirs, "../../theirs.csv")
    study.write_rows(theirs[:5], "ids.csv")
    study.write("coder.py", 'def answer(request):\n    return \'{"label": "yes"}\'')
    study.write("two.yaml", {"variables": {"label": {"categories": names[:2]}}})
    study.write("README.md", "# Filled in by hand\n")
    study.configure(
        input={"fields_sent": {}, "attachment": {"column": "scan", "directory": "scans"}},
        providers=PYTHON,
        protocols={"two": {"codebook": "two.yaml", "replicates": 2, "options": {"tag": "1e3"}}},
        runs={
            "some": {"ids_file": "ids.csv"},
            "theirs": {"columns": {"label": "gpt"}, "path": "../../theirs.csv"},
        },
        gold={"columns": {"label": "human"}, "sampling": "random"},
        tuning={"protocols": ["two", "theirs"]},
        validation=["theirs"],
        estimates={"labels": {"run": "theirs", "share": "label"}},
        sharing={"files": ["README.md"]},
    )
    package, tables = rebuilt(study, tmp_path / "whole")
    assert tables == own_tables(study)
    assert holding(package / "config", "PRIVATE") == [] and not list(package.rglob("PRIVATE*"))
    assert (package / "README.md").read_text() == "# Filled in by hand\n"
    assert "Nothing to be done" in study.snakemake("replication")

    study.configure(sharing={"texts": False})
    package, _ = rebuilt(study, tmp_path / "textless")
    assert not list(package.rglob("*.png"))

    study.configure(project={"description": f"Made with {KEY}"})
    assert "No package was made" in study.snakemake("replication", status=1)
    assert not (study.folder / "results/replication").exists()
