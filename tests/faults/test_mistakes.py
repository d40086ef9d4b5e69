"""Files as people save them give the same result, and a mistake gets a few plain lines."""

import json

import pytest
from faults.direct import Direct
from studies import Study, provider, texts

FILES = {
    "rows.csv": 'id,text,human\n007,"Café, open",x\n7,Two,y\n8,Three,z\n',
    "gold.csv": "id,human\n007,yes\n8,no\n",
    "ids.txt": "007\n8\n",
    "terms.csv": "term,meaning\ncafé,a place\nbar,another\n",
    "notes.txt": "About cafés.\nAnd more.\n",
    "user.txt": "${codebook}\n${terms_json}\n${notes_text}\n${field_text}\n",
    "codebook.yaml": "name: Cafés\nvariables:\n  label:\n    categories: [yes, no]\n",
}


def as_a_spreadsheet_saves_it(name, text):
    if name.endswith(".csv"):
        header, _, body = text.replace(",", ";").replace("Café;", "Café,").partition("\n")
        gap = ";" * header.count(";")
        title = f"A title{gap}\n{gap}\n"
        text = f"{title}{header if name == 'terms.csv' else header.upper()}\n{body}{gap}\n"
    return text.encode()


SAVED = {
    "notepad": lambda name, text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda name, text: text.replace("\n", "\r\n").encode("utf-16"),
    "spreadsheet": as_a_spreadsheet_saves_it,
}


def study_of_files(kind, folder, server):
    context = {"terms": {"path": "terms.csv"}, "notes": {"path": "notes.txt"}}
    study = kind(
        folder,
        texts(1),
        providers={"own": provider(server)},
        prompt={"user_file": "user.txt", "context": context},
        runs={"some": {"ids_file": "ids.txt"}},
        gold={"path": "gold.csv", "columns": {"label": "human"}},
    )
    for name, text in FILES.items():
        study.write(name, text)
    return study


@pytest.mark.parametrize("kind", [Direct, pytest.param(Study, marks=pytest.mark.slow)])
def test_every_file_saved_another_way_gives_the_same_tables_and_asks_nothing(
    tmp_path, server, kind
):
    study = study_of_files(kind, tmp_path, server)
    build = study.finish if kind is Direct else study.snakemake
    build()
    tables = study.csv_bytes()
    assert [row["text"] for row in study.merged("some")] == ["Café, open", "Three"]
    files = FILES | {"config.yaml": (tmp_path / "config/config.yaml").read_text()}
    for way, saved in SAVED.items():
        for name, text in files.items():
            study.write(name, saved(name, text))
        build()
        assert (study.csv_bytes(), len(server.bill)) == (tables, 2), way


slow = pytest.mark.slow
MISTAKES = [
    ("config.yaml", "input:\n\tpath: rows.csv\n", "config.yaml, line 2"),
    ("config.yaml", "- input\n", "key: value"),
    ("codebook.yaml", "name:\xa0Cafés\nvariables:\n  label: {}\n", "Line 1 has a no-break space"),
    ("codebook.yaml", FILES["codebook.yaml"].encode("cp1252"), "line 1: the encoding"),
    ("rows.csv", "id,text\n007,One\n8,Two,and more\n", "rows.csv, line 3"),
    ("rows.csv", b"PK\x03\x04\x14\x00\x00\x00\xff\xfe", "rows.csv"),
    ("gold.csv", "id,human\n007,yse\n", "gold.csv, line 2"),
    ("ids.txt", "007\n9\n", "ids.txt, line 2"),
    ("terms.csv", "term,meaning\ncafé,a place\n".encode("cp1252"), "terms.csv, line 2"),
    ("terms.csv", "", "terms.csv: the table has no rows"),
    ("user.txt", "It costs $5. ${field_text}", "user.txt, line 1"),
    ("notes.txt", None, "notes.txt"),
]


@pytest.mark.parametrize("kind", [Direct, pytest.param(Study, marks=slow)])
@pytest.mark.parametrize(("name", "content", "cause"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_a_mistake_gets_a_few_lines_and_no_request(tmp_path, server, kind, name, content, cause):
    study = study_of_files(kind, tmp_path, server)
    study.write(name, content or "")
    if content is None:
        (tmp_path / "config" / name).unlink()
    output = study.rubricate("check", status=1) if kind is Direct else study.snakemake(status=1)
    assert cause in output and len(output.strip().splitlines()) <= 5, output
    assert not server.seen


@pytest.mark.parametrize(
    ("table", "sent"),
    [
        (",meaning\nbar,a place\n", '[{"": "bar", "meaning": "a place"}]'),
        ("term,meaning,\nbar,a place,\n", '[{"meaning": "a place", "term": "bar"}]'),
    ],
)
def test_a_context_column_without_a_name_is_kept_unless_empty(tmp_path, server, table, sent):
    study = study_of_files(Direct, tmp_path, server)
    study.write("terms.csv", table)
    assert sent in study.rubricate("check")


def test_a_codebook_in_the_system_prompt_is_not_sent_twice(tmp_path, server):
    prompt = {"system_file": "system.txt"}
    study = Direct(tmp_path, texts(1), providers={"own": provider(server)}, prompt=prompt)
    study.write("system.txt", "${codebook}")
    study.finish()
    (call,) = server.bill
    assert "maybe" in call.system and "maybe" not in call.user


def test_commands_on_labels_made_elsewhere(tmp_path):
    rows = [row | {"gpt": label} for row, label in zip(texts(3), ["yes", "no", ""], strict=True)]
    study = Direct(tmp_path, rows, runs={"theirs": {"columns": {"label": "gpt"}}})
    study.rubricate("note", "theirs", "From a colleague.")
    for named in ([], ["theirs"]):
        output = study.rubricate("status", *named)
        assert "theirs: labels made elsewhere. 3 rows: 2 done, 1 failed" in output
        assert "From a colleague." in output
    assert json.loads(study.rubricate("status", "--json"))["runs"][0]["statuses"]["missing"] == 1
    for command in ("retry", "cancel", "approve"):
        assert "holds labels made elsewhere" in study.rubricate(command, "theirs", status=1)
    assert 'Did you mean "theirs"' in study.rubricate("status", "their", status=1)


def test_a_comparison_that_cannot_be_made_is_refused_before_its_runs_ask(tmp_path, server):
    study = Study(
        tmp_path,
        texts(2),
        providers={"own": provider(server)},
        protocols={"one": {}, "other": {"codebook": "other.yaml"}},
        comparisons={"both": ["one", "other"]},
    )
    study.write("other.yaml", {"variables": {"tone": {"categories": ["warm", "cold"]}}})
    assert study.snakemake(status=1).count("these runs share no field") == 1
    assert not server.seen


def test_status_counts_labels_made_elsewhere_as_the_table_has_them_now(tmp_path):
    rows = [row | {"gpt": "yes"} for row in texts(3)]
    study = Study(tmp_path, rows, runs={"theirs": {"columns": {"label": "gpt"}}})
    study.snakemake("results/runs/theirs/outputs/merged.csv")
    assert study.status("theirs")["done"] == 3
    study.write_rows([*rows[:2], rows[2] | {"gpt": "???"}])
    assert study.status("theirs")["statuses"] == {"ok": 2, "invalid": 1}
