"""Past a stated limit comes a quick refusal, in a process with little memory and CPU time."""

import gzip
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from faults.direct import posix
from studies import Study, finish, provider, texts

pytestmark = posix

MB = 10**6
MEMORY, CPU_SECONDS = 1500 * MB, 30


def cap():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def long_cell(folder):
    (folder / "t.csv").write_text("id,text\n1," + "x" * 33 * MB)


def many_columns(folder):
    (folder / "t.csv").write_text("id,text" + "".join(f",c{n}" for n in range(MB)) + "\n")


def endless_row(folder):
    (folder / "t.csv").write_text('id,text\n1,"' + "x" * 100 * MB)


def swelling_gzip(folder):
    (folder / "t.csv.gz").write_bytes(
        gzip.compress(b'id,text\n1,"') + gzip.compress(b"x" * 10 * MB) * 1000
    )


def swelling_workbook(folder):
    with xlsxwriter.Workbook(folder / "t.xlsx") as book:
        book.add_worksheet().write_row(0, 0, ["id", "text"])
    with (
        zipfile.ZipFile(folder / "t.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/worksheets/sheet2.xml", "w") as sheet,
    ):
        for _ in range(1001):
            sheet.write(b" " * MB)


def far_cell(folder):
    with xlsxwriter.Workbook(folder / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "text"])
        sheet.write("XFD1048576", "stray")


def repeated_text(folder, rows=10**5, size=MB):
    text = pa.DictionaryArray.from_arrays(pa.repeat(0, rows), ["x" * size])
    pq.write_table(pa.table({"id": range(rows), "text": text}), folder / "t.parquet")


def repeated_long_text(folder):
    repeated_text(folder, 1000, 31 * MB)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (long_cell, "limit of 32 MB"),
        (many_columns, "limit of 50,000 columns"),
        (endless_row, "limit of 64 MB"),
        (swelling_gzip, "limit of 1,000 MB"),
        (swelling_workbook, "1,000 MB"),
        (far_cell, "cells"),
        (repeated_text, "expands"),
        (repeated_long_text, "expands"),
    ],
)
def test_tables(tmp_path, make, cause):
    study = Study(tmp_path, texts(1), providers={"local": {}})
    make(tmp_path / "config")
    (path,) = tmp_path.glob("config/t.*")
    study.configure(input={"path": path.name, "duplicates": "share"})
    assert cause in finish(study.start("check", program="rubricate", preexec_fn=cap), 1).output


ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yaml", "a0: &a0 x\n" + ALIASES),
        pytest.param("codebook.yaml", "variables: " + "[" * MB, marks=pytest.mark.slow),
        pytest.param("codebook.yaml", "variables: &loop [*loop, *loop]", marks=pytest.mark.slow),
    ],
    ids=["aliases", "nesting", "loop"],
)
def test_yaml(tmp_path, name, text):
    study = Study(tmp_path, texts(1), providers={"local": {}})
    study.write(name, text)
    output = finish(study.start("check", program="rubricate", preexec_fn=cap), 1).output
    assert name in output and "nest" in output


@pytest.mark.slow
def test_a_huge_reply(tmp_path, server):
    server.answer = lambda call: "x" * 17 * MB if "number 1." in call.user else None
    task = {"max_output_tokens": 10 * MB}
    study = Study(tmp_path, texts(30), providers={"own": provider(server)}, task=task)
    finish(study.start(preexec_fn=cap))
    (failure,) = study.failures("own")
    assert failure["record_id"] == "d1" and "16,000,000 bytes" in failure["message"]
