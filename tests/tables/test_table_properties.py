"""Any table of any text survives. The standard library writes and reads the other side."""

import csv
import io
import json
import re
from contextlib import suppress
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rubricate.errors import StudyError
from rubricate.results.export import export
from rubricate.results.write import TableWriter
from rubricate.study.tables import LINE, Source, header, limits, read

AWKWARD = "\",;\t|\n\r '=-\\\ufeff\u2028\x85a1"
texts = st.text(AWKWARD, max_size=6) | st.text(max_size=12)
tables = st.lists(st.tuples(texts, texts), max_size=8)
block_sizes = st.sampled_from([40, 61, 10**6])


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.function_scoped_fixture],
    )


def expected(table, change=str):
    changed = ([change(cell) or None for cell in row] for row in table)
    return [tuple(row) for row in changed if any(row)]


def with_lf(text):
    return re.sub("\r\n?", "\n", text)


def arrow(table):
    columns = {"id": [row[0] for row in table], "text": [row[1] for row in table]}
    return pa.table(columns, pa.schema({"id": pa.string(), "text": pa.string()}))


@seeded(200)
@given(
    table=tables,
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    size=block_sizes,
)
def test_delimited_text(table, delimiter, quoting, encoding, size, saved, rows):
    text, lines = io.StringIO(), []
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
    writer.writerow(["id", "text"])
    for row in table:
        lines += [with_lf(text.getvalue()).count("\n") + 1] if any(row) else []
        writer.writerow(row)
    source = saved(text.getvalue().encode(encoding))
    with patch.object(limits, "BATCH_BYTES", size):
        assert rows(source) == expected(table, with_lf)
        assert read(source, ["id"])[LINE].to_pylist() == lines


@seeded(60)
@given(table=tables, escaped=st.booleans(), size=block_sizes)
def test_json(table, escaped, size, saved, rows):
    records = [{"id": id_, "text": text} for id_, text in [("first", ""), *table]]
    lines = "\n".join(json.dumps(record, ensure_ascii=escaped) for record in records)
    array = json.dumps(records, ensure_ascii=escaped, indent=1)
    with patch.object(limits, "BATCH_BYTES", size):
        for source in saved(lines, "t.jsonl"), saved(array, "t.json"):
            assert rows(source)[1:] == expected(table)


@seeded(100)
@given(table=tables)
def test_written_csv_and_parquet(table, tmp_path, rows):
    with TableWriter(tmp_path / "t", arrow(table).schema) as writer:
        writer.write(arrow(table))
    assert pq.read_table(tmp_path / "t.parquet") == arrow(table)
    assert rows(Source(tmp_path / "t.parquet")) == expected(table)
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        for written, row in zip(list(csv.reader(file))[1:], table, strict=True):
            for cell, text in zip(written, row, strict=True):
                assert cell in (text, f"'{text}")
                assert not cell.startswith(("=", "@", "\t", "\r"))


@pytest.mark.parametrize(
    ("suffix", "change"), [("xlsx", with_lf), ("dta", str), ("sav", lambda text: text.rstrip(" "))]
)
@seeded(30)
@given(table=tables.filter(lambda table: "\0" not in "".join(map("".join, table))))
def test_exports(suffix, change, table, tmp_path, rows):
    export(arrow(table), tmp_path / f"t.{suffix}", {})
    assert rows(Source(tmp_path / f"t.{suffix}")) == expected(table, change)


@seeded(200)
@given(
    body=st.text(AWKWARD + "[]{}:\0").map(str.encode) | st.binary(),
    start=st.sampled_from([b"", b"id,text\n", b"id\ttext\n", b'[{"id":1,"text":']),
    suffix=st.sampled_from(["csv", "tsv", "json", "jsonl"]),
)
def test_any_bytes_are_read_or_refused_in_words(body, start, suffix, saved):
    source = saved(start + body, f"t.{suffix}")
    with suppress(StudyError):
        header(source)
    with suppress(StudyError):
        lines = read(source, ["id", "text"])[LINE].to_pylist()
        assert lines == sorted(set(lines))
