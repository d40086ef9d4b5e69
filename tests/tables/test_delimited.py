import gzip

import pytest

from rubricate.errors import StudyError
from rubricate.study.tables import LINE, Source, header, limits, read, read_ids, scan
from rubricate.study.text import read_text

CLEAN = 'id,text\n007,"café, 中文"\nNA,"two\nlines"\n7, null \n'
ROWS = [("007", "café, 中文"), ("NA", "two\nlines"), ("7", " null ")]
BODY = CLEAN.removeprefix("id,text\n")
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": 'id\ttext\r\n007\tcafé, 中文\r\nNA\t"two\nlines"\r\n7\t null '.encode(
        "utf-16"
    ),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": 'sep=;\nid;text\n007;café, 中文\nNA;"two\nlines"\n7; null \n',
    "title": "Bills, by year, 2020\n\n" + CLEAN,
    "padded title": "Bills,\n,\n" + CLEAN,
    "empty rows": "\nid,text\n,\n\n" + BODY + '"",""\n  \n,,,\n',
    "spaced": 'id, text\n007, "café, 中文"\nNA, "two\nlines"\n7,  null \n',
    "spaced header": "id, text\n" + BODY.replace("7, null ", '7," null "'),
    "other case": '" ID ",Text\u00a0\n' + BODY,
    "qualtrics": 'id,text\nResponse ID,"Say\nmore"\n"{""ImportId"":""a""}","{""ImportId"":""b""}"\n'
    + BODY,
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_saved_in_another_way_reads_the_same(way, saved, rows):
    source = saved(SAVED[way])
    assert rows(source) == ROWS
    assert [name.lower() for name in header(source)] == ["id", "text"]


def test_gzip_is_read_and_a_cut_one_refused(saved, rows, refusal):
    zipped = gzip.compress(CLEAN.encode())
    assert rows(saved(zipped, "t.csv.gz")) == ROWS
    assert "not a whole gzip" in refusal(saved(zipped[:-9], "t.csv.gz"))


def test_lines_are_those_of_an_editor(saved):
    source = saved('Title\n\nid,text,note\n1,a,"x\ny"\n\n2,b,\n,,only a note\n')
    assert read(source, ["id"])[LINE].to_pylist() == [4, 7, 8]
    assert source.place(7) == f"{source.path}, line 7"


def test_all_ragged_rows_are_named(saved, refusal):
    message = refusal(saved('id,text\n1,"a\nb"\n2,b,c\n3,fine\n4\n'))
    assert "line 4: the row has 3 cells" in message
    assert "line 6: the row has 1 cell," in message


@pytest.mark.parametrize("rest", ["2,b\n3,c\n", '2,b\n3,"c"\n'])
def test_an_open_quote_never_swallows_rows(rest, saved, refusal):
    assert "line 2: a cell starts with a quote" in refusal(saved('id,text\n1,"a\n' + rest))


def test_quotes_in_unquoted_cells_stay(saved, rows):
    texts = ['a 5" nail', '"No" he said', '"Never closed', "plain"]
    tsv = "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts)
    assert [text for _, text in rows(saved(tsv, "t.tsv"))] == texts
    assert rows(saved('id,text\n1,"No" he said\n')) == [("1", '"No" he said')]


def test_commas_in_a_lone_column_are_text(saved, rows):
    assert rows(saved('text\na, b\n"c, d"\n'), ["text"]) == [("a, b",), ("c, d",)]


def test_a_legacy_encoding_is_named_not_guessed(saved, rows, refusal):
    content = "id,text\n1,a\n2,café\n".encode("cp1252")
    message = refusal(saved(content))
    assert "line 3" in message and "csv_encoding" in message
    assert rows(saved(content, encoding="cp1252"))[1] == ("2", "café")
    assert "not an encoding" in refusal(saved(content, encoding="klingon"))
    assert "csv_encoding" in refusal(saved(CLEAN.encode("utf-16-le")))


def test_columns_are_matched_or_the_nearest_is_named(saved, rows, refusal):
    source = saved("id,Text,text\n1,a,b\n")
    assert rows(source) == [("1", "b")]
    assert "more than one column" in refusal(source, ["TEXT"])
    assert read(source, ["ID"], ["absent", "Text"]).column_names == ["ID", "Text", LINE]
    assert 'Did you mean "Title"?' in refusal(saved("id;Title\n1;a\n"), ["id", "titel"])


def test_files_without_a_table(saved, refusal, tmp_path):
    assert read(saved("id,text"), ["id"]).to_pydict() == {"id": [], LINE: []}
    assert "empty" in refusal(saved(""))
    assert "no such file" in refusal(Source(tmp_path / "absent.csv"))
    assert "`format`" in refusal(saved("id", "table.docx"))


def test_batches_are_bounded_in_bytes(saved):
    source = saved("id,text\n" + f'1,"{"word " * 20_000}"\n' * 100)
    batches = list(scan(source, ["text"]))
    assert sum(map(len, batches)) == 100
    assert max(batch.nbytes for batch in batches) < 2 * limits.BATCH_BYTES


def test_limits(saved, refusal, monkeypatch):
    assert "50,000 columns" in refusal(saved("id,text" + ",x" * 50_000))
    monkeypatch.setattr(limits, "CELL_BYTES", 100)
    assert "line 2: text is longer" in refusal(saved("id,text\n1," + "x" * 101))
    monkeypatch.setattr(limits, "ROW_BYTES", 1000)
    assert "line 2: the row is longer" in refusal(saved('id,text\n1,"' + "x\n" * 1000))
    monkeypatch.setattr(limits, "GZIP_BYTES", 1000)
    assert "expands" in refusal(saved(gzip.compress(b"id,text" + b"\n" * 10**6), "t.csv.gz"))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("ids.txt", "007\r\n\r\nSmith, J\r\n".encode("utf-16"), [("007", 1), ("Smith, J", 3)]),
        ("ids", "a\nid\n", [("a", 1), ("id", 2)]),
        ("ids.txt", "bill\na\n", [("a", 2)]),
        ("ids.txt", "note\tbill\nx\ta\n", [("a", 2)]),
        ("ids.csv", "note;Bill\nx;a\ny;\n", [("a", 2)]),
        ("ids.csv", "doc_id\na\n", [("a", 2)]),
        ("ids.csv", 'a\n"b, c"\n', [("a", 1), ("b, c", 2)]),
        ("ids.jsonl", '{"key": 7}\n', [("7", 1)]),
    ],
)
def test_ids(name, content, expected, saved):
    assert read_ids(saved(content, name).path, "bill") == expected


def test_a_table_of_ids_needs_the_id_column(saved):
    with pytest.raises(StudyError, match='no column "bill"'):
        read_ids(saved("a,b\n1,2\n").path, "bill")


def test_text_files(saved):
    assert read_text(saved("é\r\nb\r".encode("utf-16")).path) == "é\nb\n"
    assert read_text(saved("").path) == ""
    with pytest.raises(StudyError, match="line 2"):
        read_text(saved(b"a\r\ncaf\xe9").path)
