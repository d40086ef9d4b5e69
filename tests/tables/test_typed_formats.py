import datetime as dt
import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

from rubricate.study.tables import LINE, Source, as_text, header, labelled, limits, read, read_ids

LONG_ID = 1234567890123456789


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(path)
    return Source(path)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7.0, 0.1, -0.0, 1e15, float("nan")], ["7", "0.1", "0", "1000000000000000", None]),
        ([LONG_ID, None], [str(LONG_ID), None]),
        ([True, False], ["true", "false"]),
        ([Decimal("100.00"), Decimal("1.50")], ["100", "1.5"]),
        (
            [dt.datetime(2020, 1, 2), dt.datetime(2020, 1, 2, 3)],
            ["2020-01-02", "2020-01-02 03:00:00"],
        ),
        ([dt.datetime(2020, 1, 2, tzinfo=dt.UTC)], ["2020-01-02 00:00:00Z"]),
        ([["é"], [], None], ['["é"]', "[]", None]),
        ([{"a": dt.date(2020, 1, 2)}], ['{"a":"2020-01-02"}']),
        ([b"\xff"], ["ff"]),
        ([None], [None]),
    ],
)
def test_values_as_text(values, expected):
    assert as_text(pa.array(values)).to_pylist() == expected


def test_parquet_keeps_types_and_rows_with_anything_in_them(tmp_path):
    table = pa.table(
        {
            "ID": [LONG_ID, None, None, 4],
            "tags": [["a"], None, None, []],
            "party": pa.array(["D", None, None, "R"]).dictionary_encode(),
            "note": ["", "", "kept", None],
        }
    )
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=3)
    assert read(Source(tmp_path / "t.parquet"), ["id", "tags", "party"]).to_pydict() == {
        "id": [LONG_ID, None, 4],
        "tags": [["a"], None, []],
        "party": ["D", None, "R"],
        LINE: [1, 3, 4],
    }


def test_json_lines_have_one_type_a_column(saved, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 20)
    source = saved(
        f'{{"id": {LONG_ID}, "mixed": 7.0, "n": 1, "tags": ["a"]}}\n\n{{}}\n'
        '{"id": null, "mixed": "007", "n": NaN, "late": {"a": [1]}}\n'
        '{"mixed": true, "n": 2.5}',
        "t.jsonl",
    )
    assert read(source, ["id", "mixed", "n", "tags", "late"]).to_pydict() == {
        "id": [LONG_ID, None, None],
        "mixed": ["7", "007", "true"],
        "n": [1.0, None, 2.5],
        "tags": [["a"], None, None],
        "late": [None, '{"a":[1]}', None],
        LINE: [1, 4, 5],
    }


def test_bad_json_is_named(saved, refusal):
    message = refusal(saved('{"id": 1, "text": "a"}\n{"id": \n[1]\n' + "[" * 10**5, "t.jsonl"))
    assert all(f"line {line}:" in message for line in (2, 3, 4))
    assert "half of a character" in refusal(saved('{"id": 1, "text": "\\ud83d"}', "t.jsonl"))
    assert "near line 3" in refusal(saved('[\n{"id": 1, "text": "a"},\n{"id": 2', "t.json"))
    assert "after the array" in refusal(saved('[{"id": 1, "text": "a"}] [{"id": 2}]', "t.json"))


def test_workbook_with_a_cover_sheet_a_title_and_mixed_cells(tmp_path, rows, refusal):
    cells = [[], [None, "Bills"], [None, " ID", "text"], [None, 7.0, "a"], [], [None, "007", 1.5]]
    source = workbook(tmp_path / "t.xlsx", Notes=[["Read me"]], Data=cells)
    assert rows(source) == [("7", "a"), ("007", "1.5")]
    assert read(source, ["id"])[LINE].to_pylist() == [4, 6]
    assert header(Source(source.path, sheet="data")) == ["ID", "text"]
    assert "Notes, Data" in refusal(Source(source.path, sheet="Sheet1"))


@pytest.mark.parametrize(("name", "wording"), [("ResponseId", "Response ID"), ("V1", "ResponseID")])
def test_qualtrics_workbook(tmp_path, rows, name, wording):
    cells = [[name, "Q1"], [wording, "Why?"], ["R_1", "Because"]]
    assert rows(workbook(tmp_path / "t.xlsx", Data=cells), ["Q1"]) == [("Because",)]


def test_a_sheet_of_ids_without_a_header_keeps_its_first(tmp_path):
    assert read_ids(workbook(tmp_path / "t.xlsx", A=[[7], [8]]).path, "id") == [("7", 1), ("8", 2)]


def test_digits_that_a_spreadsheet_lost_are_not_invented(tmp_path, refusal):
    source = workbook(tmp_path / "t.xlsx", Data=[["id", "text"], [LONG_ID, "a"]])
    assert "row 2: id is stored as the number" in refusal(source)


def test_workbooks_that_would_fill_the_memory_are_refused(tmp_path, refusal, monkeypatch):
    path = tmp_path / "t.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "text"])
        sheet.write("XFD1048576", "stray")
    assert "stray cell" in refusal(Source(path))
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 10**6)
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column(0, 0, ["x" * 30_000] * 100)
    assert "expands" in refusal(Source(path))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/styles.xml", " " * 2 * 10**6)
    assert "expands" in refusal(Source(path))


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_are_used_where_every_value_has_one(suffix, tmp_path, rows, monkeypatch):
    monkeypatch.setattr(labelled, "CHUNK_BYTES", 400)
    frame = pd.DataFrame(
        {
            "id": [1, 2, None, None, 5],
            "topic": [2, 1, None, None, 1],
            "scale": [1, 5, None, None, 3],
            "note": ["", "", "", "kept", ""],
        }
    )
    labels = {"topic": {1: "health", 2: "café"}, "scale": {1: "low", 5: "high"}}
    write = pyreadstat.write_dta if suffix == "dta" else pyreadstat.write_sav
    write(frame, tmp_path / f"t.{suffix}", variable_value_labels=labels)
    assert rows(Source(tmp_path / f"t.{suffix}"), ["id", "topic", "scale"]) == [
        ("1", "café", "1"),
        ("2", "health", "5"),
        (None, None, None),
        ("5", "health", "3"),
    ]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "dta", "sav", "json"])
def test_a_file_of_another_format_is_refused_in_words(suffix, saved, refusal):
    assert f"t.{suffix}" in refusal(saved("id,text\n1,a\n", f"t.{suffix}"))


def test_folder(saved, tmp_path, rows, refusal):
    saved("two\r\nlines".encode("utf-16"), "b.v2.txt")
    saved("é", "007.txt")
    saved("", "c.md")
    saved(b"\xff", ".DS_Store")
    assert rows(Source(tmp_path), ["id", "file", "text"]) == [
        ("007", "007.txt", "é"),
        ("b.v2", "b.v2.txt", "two\nlines"),
        ("c", "c.md", None),
    ]
    saved(b"PK\x03\x04\xff", "e.DOCX")
    assert "e.DOCX: this is not plain text" in refusal(Source(tmp_path), ["text"])
    saved(b"caf\xe9", "d.txt")
    assert "d.txt, line 1" in refusal(Source(tmp_path))
