import csv

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from rubricate.errors import StudyError
from rubricate.results.export import export
from rubricate.results.write import TableWriter, write_csv, write_rows

RESULT = pa.table(
    {
        "record_id": [1234567890123456789, None, 3],
        "Bill title (é)": ["=1+1", "中文 😀 " * 400 + "end", None],
        "topic": ["tax", "health", None],
        "scale": [0, 2, 1],
        "if": [0.1 + 0.2, float("nan"), 2.0],
        "Topic": [["a"], [], None],
    }
)
CATEGORIES = {"topic": ["tax", "unused", "health"], "scale": ["0", "1", "2"], "Topic": ["a"]}


def test_csv_bytes(tmp_path):
    rows = [{"n": -1.5, "text": 'a "b",\nc', "tags": ["é"]}, {"n": float("nan"), "=x": True}]
    write_rows(rows, tmp_path / "t.csv", ["n", "text", "tags", "=x"])
    expected = 'n,text,tags,\'=x\n-1.5,"a ""b"",\nc","[""é""]",\n,,,true\n'
    assert (tmp_path / "t.csv").read_bytes() == expected.encode()


def test_formulas_are_guarded_and_numbers_are_not(tmp_path):
    formulas, others = ["=A1", "+A1", "-1+2", "@SUM(A1)", "\tx", " =1"], ["-5", "+1.5", "a=b", ""]
    write_csv(pa.table({"text": formulas + others}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert [cell for (cell,) in csv.reader(file)][1:] == [f"'{f}" for f in formulas] + others


def test_both_files_appear_whole_or_not_at_all(tmp_path):
    table = RESULT.drop_columns("if")
    with pytest.raises(KeyError), TableWriter(tmp_path / "a.b", table.schema) as writer:
        writer.write(table)
        raise KeyError
    assert not list(tmp_path.iterdir())
    with TableWriter(tmp_path / "a.b", table.schema) as writer:
        for batch in table.to_batches(1):
            writer.write(batch)
    assert pq.read_table(tmp_path / "a.b.parquet").to_pydict() == table.to_pydict()
    write_csv(table, tmp_path / "whole.csv")
    assert (tmp_path / "a.b.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_excel_cells_are_never_formulas(tmp_path):
    export(RESULT, tmp_path / "t.xlsx", CATEGORIES)
    first = openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]
    assert [c.value for c in first] == ["1234567890123456789", "=1+1", "tax", 0, 0.1 + 0.2, '["a"]']
    assert first[1].data_type == "s"


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_follow_the_codebook(suffix, tmp_path):
    path = tmp_path / f"t.{suffix}"
    export(RESULT, path, CATEGORIES)
    read = pyreadstat.read_dta if suffix == "dta" else pyreadstat.read_sav
    data, meta = read(path, output_format="dict")
    assert data["record_id"] == ["1234567890123456789", "", "3"]
    assert data["Bill_title_e"][1] == RESULT[1][1].as_py()
    assert meta.column_names_to_labels["Bill_title_e"] == "Bill title (é)"
    assert meta.variable_value_labels["topic"] == {1: "tax", 2: "unused", 3: "health"}
    assert (data["topic"], data["scale"]) == ([1, 3, None], [0, 2, 1])
    assert data["Topic_2"] == ['["a"]', "[]", ""]
    assert meta.creation_time.year == 2000


def test_pandas_reads_the_stata_labels(tmp_path):
    export(RESULT, tmp_path / "t.dta", CATEGORIES)
    assert list(pd.read_stata(tmp_path / "t.dta")["topic"][:2]) == ["tax", "health"]


@pytest.mark.parametrize(
    ("suffix", "text"), [("xlsx", "😀" * 16_384), ("sav", "é" * 16_384), ("dta", "a\0b")], ids=len
)
def test_text_that_does_not_fit_is_refused(suffix, text, tmp_path):
    with pytest.raises(StudyError, match="in row 2, text"):
        export(pa.table({"text": ["a", text]}), tmp_path / f"t.{suffix}", {})
    assert not list(tmp_path.iterdir())


def test_too_many_rows_for_excel(tmp_path):
    with pytest.raises(StudyError, match="1,048,576 rows"):
        export(pa.table({"a": pa.nulls(2**20, pa.bool_())}), tmp_path / "t.xlsx", {})


@pytest.mark.parametrize("suffix", ["xlsx", "dta", "sav"])
def test_a_table_without_rows_is_exported(suffix, tmp_path):
    export(RESULT.slice(0, 0), tmp_path / f"t.{suffix}", CATEGORIES)
    assert (tmp_path / f"t.{suffix}").stat().st_size


def test_numpy_numbers_are_written_as_numbers(tmp_path):
    write_rows([{"n": np.int64(3), "list": [np.float64(0.5)]}], tmp_path / "t.csv", ["n", "list"])
    assert (tmp_path / "t.csv").read_text() == "n,list\n3,[0.5]\n"


@pytest.mark.parametrize("size", [244, 245, 2045, 2046])
def test_long_texts_reach_stata_whole(size, tmp_path):
    texts = ["é" * (size // 2) + "a" * (size % 2), "b" * (size - 9), "short"]
    export(pa.table({"text": texts}), tmp_path / "t.dta", {})
    assert list(pyreadstat.read_dta(tmp_path / "t.dta")[0]["text"]) == texts
