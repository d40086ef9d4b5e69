"""Studies that come from someone else, from a git merge, or from an earlier version."""

import ast
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from faults.direct import Direct, times_billed
from studies import Study, provider, texts

import rubricate
from rubricate.store.splits import stored_splits
from rubricate.store.store import Store

FORMAT_1 = Path(__file__).with_name("format_1")
BILLED = 0.00204
"""What the stand-in billed when the fixture was made, in dollars."""
ANSWER_COLUMNS = """record_id,label,status
d0,yes,ok
d1,no,ok
d2,yes,ok
d3,no,ok
d4,yes,ok
d5,no,ok
d6,yes,ok
d7,,refused
"""


def git(study, *arguments):
    settings = ["core.autocrlf=true", "user.name=Test", "user.email=test@example.org"]
    command = ["git", *(f for setting in settings for f in ("-c", setting)), *map(str, arguments)]
    ended = subprocess.run(command, cwd=study.folder, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def commit(study):
    git(study, "add", "--all")
    git(study, "commit", "--message", "Work")


def test_two_authors_merge_their_stores_in_git_with_windows_line_ends(tmp_path, server):
    rows = [row | {"text": f"{row['text']}\nA second line."} for row in texts(20)]
    first = Direct(
        tmp_path / "first",
        rows,
        providers={"own": provider(server, "openai", poll_seconds=0.01)},
        prompt={"system_file": "system.txt"},
        runs={"part": {"ids_file": "part.txt", "execution": "batch"}},
        gold={"path": "gold.csv", "columns": {"label": "human"}},
    )
    first.write("system.txt", "Code well.\nTake care.\n")
    git(first, "init", "--initial-branch", "main")
    commit(first)
    git(first, "clone", ".", tmp_path / "second")
    second = Direct(tmp_path / "second")
    assert b"\r\n" in (second.folder / "config/system.txt").read_bytes()

    def choose(study, numbers):
        study.write("part.txt", "".join(f"d{n}\n" for n in numbers))
        study.write("gold.csv", "id,human\n" + "".join(f"d{n},yes\n" for n in numbers))

    for study, numbers in ((first, range(12)), (second, range(8, 20))):
        choose(study, numbers)
        study.approve()
        server.hold = study is second
        study.build(wait=False)
        study.build(wait=False)
        study.rubricate("note", "part", f"From {study.folder.name}.")
        git(study, "add", "store")
        git(study, "commit", "--message", "Code a part")
    own_splits = [stored_splits(Store(study.folder)) for study in (first, second)]
    git(first, "pull", "--no-rebase", "--no-edit", second.folder, "main")

    # The second author's batch is still open, and the first collects it.
    server.hold = False
    choose(first, range(20))
    first.finish()
    git(first, "add", "store")
    git(first, "commit", "--message", "Collect")
    git(second, "pull", "--no-rebase", "--no-edit", first.folder, "main")
    choose(second, range(20))
    second.finish(offline=True)

    overlap = {row["text"] for row in texts(4, 8)}
    assert len(server.bill) == 24
    assert {text for text, times in times_billed(server).items() if times > 1} == overlap
    assert first.csv_bytes() == second.csv_bytes()
    assert set(second.statuses("part").values()) == {"ok"}
    splits = {row["record_id"]: row["split"] for row in second.table("gold/splits.csv")}
    assert splits == own_splits[1] | own_splits[0]
    for study in (first, second):
        assert "intact" in study.rubricate("verify")
        assert all(name in study.rubricate("notes") for name in ("From first.", "From second."))
        assert ".rubricate" not in git(study, "ls-files")


def test_a_study_of_store_format_1_rebuilds_offline(tmp_path):
    """Never make this fixture again: it stands for what users have paid for."""
    study = Direct(shutil.copytree(FORMAT_1, tmp_path / "study"))
    stored = study.stored("")
    study.finish(offline=True)
    merged = (study.folder / "results/runs/full/outputs/merged.csv").read_bytes().decode()
    cells = (line.split(",") for line in merged.splitlines(keepends=True))
    assert "".join(",".join([row[0], *row[2:]]) for row in cells) == ANSWER_COLUMNS
    answers = study.table("runs/full/outputs/results.csv")
    assert {bool(answer["batch_id"]) for answer in answers} == {True, False}
    assert study.summary("full")["retries"] > 0
    assert [look["look"] for look in study.table("validation/ledger.csv")] == ["1"]
    standing = json.loads(study.rubricate("status", "--json"))
    assert standing["money"]["spent_usd"] == pytest.approx(BILLED)
    assert [note["message"] for note in standing["notes"]] == ["Row d3 was asked again."]
    assert "intact" in study.rubricate("verify") and study.stored("") == stored


def test_a_store_of_a_later_format_is_refused(tmp_path):
    study = Direct(shutil.copytree(FORMAT_1, tmp_path / "study"))
    (study.folder / "store/FORMAT").write_text("2\n")
    assert "Upgrade rubricate" in study.rubricate("status", status=1)


def test_looking_at_a_study_runs_none_of_its_code(tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    serve = f"touch {tmp_path}/ran; echo ${{port}}"
    study = Direct(
        tmp_path,
        texts(3),
        providers={
            "function": {"kind": "python", "function": "coder.py:answer"},
            "served": {"kind": "openai_compatible", "model": "m", "serve": serve},
        },
    )
    study.write("coder.py", f"{trap}\n\ndef answer(request):\n    return 'yes'\n")
    for name in ("Snakefile", "yaml.py", "config/__init__.py"):
        (tmp_path / name).write_text(trap)
    study.rubricate("note", "function", "A note.")
    for command in ("check", "status", "verify"):
        Study(tmp_path).rubricate(command)
    study.write("tagged.yaml", f"input: !!python/object/apply:os.mkdir [{tmp_path}/ran]\n")
    study.rubricate("check", "--configfile", "config/tagged.yaml", status=1)
    assert not (tmp_path / "ran").exists()
    study.configure(providers={"function": study.config["providers"]["function"]})
    study.build()
    assert (tmp_path / "ran").exists()


def test_no_module_needs_what_windows_lacks_in_order_to_be_imported():
    unix = {"fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty", "uvloop"}
    unix |= {"SIGHUP", "SIGKILL", "SIGALRM", "killpg", "fork", "getuid", "sched_getaffinity"}

    def names_at_import(node):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from [node.module, *(alias.name for alias in node.names)]
        elif isinstance(node, ast.Attribute):
            yield node.attr
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            for child in ast.iter_child_nodes(node):
                yield from names_at_import(child)

    files = list(Path(rubricate.__file__).parent.rglob("*.py"))
    found = {path: unix & {*names_at_import(ast.parse(path.read_bytes()))} for path in files}
    assert len(found) > 100 and not {path: names for path, names in found.items() if names}
