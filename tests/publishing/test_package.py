"""The replication package: what it rebuilds, what it leaves out, and `rubricate verify`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from planted import LEAKS, TEXT, holding, reproduce, tables_in
from pypdf import PdfReader
from studies import Study

pytestmark = pytest.mark.slow


def moved(results, tmp_path):
    return shutil.copytree(results / "replication", tmp_path / "at the journal")


def own_tables(results):
    """Without the package's copies, and the run that the config no longer has."""
    stale = ("replication/", "runs/old/")
    return {name: data for name, data in tables_in(results).items() if not name.startswith(stale)}


def test_the_package_rebuilds_every_table_with_the_provider_gone(built, tmp_path):
    package = moved(built.whole, tmp_path)
    ended = reproduce(package)
    assert ended.returncode == 0, ended.stdout
    assert tables_in(package / "rebuilt/results") == own_tables(built.whole)
    assert f"All {len(own_tables(built.whole))} rebuilt tables" in ended.stdout

    (package / "rebuilt/results/estimates/topics.csv").write_text("other")
    output = Study(package).rubricate("verify", "--rebuilt", "rebuilt/results", status=1)
    assert "differs: estimates/topics.csv" in output


def test_without_texts_it_rebuilds_scores_and_estimates(built, tmp_path):
    package = moved(built.textless, tmp_path)
    assert not (package / "store").exists()
    ended = reproduce(package)
    assert ended.returncode == 0, ended.stdout
    ours, theirs = tables_in(package / "rebuilt/results"), tables_in(built.whole)
    for name in ("topics.csv", "topics/differences.csv", "ages.csv"):
        assert ours[f"estimates/{name}"] == theirs[f"estimates/{name}"]
    assert ours["gold/agreement.csv"] == theirs["gold/agreement.csv"]
    compared = json.loads((package / "deposited/rebuilt.json").read_bytes())
    for name in ("tuning/topic/table.csv", "validation/plain/scores.csv"):
        assert {"n", "accuracy", "acc_lo", "macro_f1", "kappa"} <= set(compared[name])
    assert "estimate" in compared["estimates/ages/cells.csv"]


@pytest.mark.parametrize("what", [*LEAKS, "home"])
def test_nothing_private_is_packaged(built, what):
    word = LEAKS.get(what, str(built.home))
    assert holding(built.study.folder.parent, word), "It was never planted."
    assert holding(built.whole / "replication", word) == []
    assert holding(built.textless / "replication", word) == []


def test_the_store_is_only_what_the_results_rest_on(built):
    package, store = built.whole / "replication", built.study.folder / "store"
    topics = {"FORMAT", "answers", "protocols", "splits", "locks", "looks", "notes.jsonl"}
    assert {path.name for path in (package / "store").iterdir()} == topics
    assert len([*(package / "store/answers").iterdir()]) == len([*store.glob("answers/*")]) - 1
    assert not list(package.rglob(".*"))


def test_no_text_is_left_in_the_variant_without_texts(built):
    assert holding(built.whole / "replication", TEXT)
    assert holding(built.textless / "replication", TEXT) == []
    assert holding(built.textless / "paper", TEXT) == []
    assert TEXT not in (built.textless / "report.html").read_text("utf-8").lower()
    prompt = (built.textless / "replication/prompts/shots.txt").read_text("utf-8")
    assert "Code with care, as in: [text withheld]" in prompt and "${field_text}" in prompt


def test_readme_and_citation(built):
    package = built.textless / "replication"
    readme = (package / "README.md").read_text("utf-8")
    for heading in ("Statement about Rights", "Dataset list", "Instructions to Replicators"):
        assert f"# {heading}\n" in readme
    assert "[AUTHOR: how to apply for the texts" in readme
    assert "Overview" in PdfReader(package / "README.pdf").pages[0].extract_text()
    citation = yaml.safe_load((package / "CITATION.cff").read_bytes())
    assert citation["authors"] == [{"family-names": "Family", "given-names": "Given"}]


def alter_a_reply(folder):
    path = next(p for p in sorted(folder.glob("store/answers/*/*")) if b"v1" in p.read_bytes())
    path.write_bytes(path.read_bytes().replace(b"peace", b"piece", 1))
    return path.relative_to(folder).as_posix()


def test_verify_names_changed_missing_and_added_files_and_runs_none(built, tmp_path):
    package, editor = moved(built.whole, tmp_path), Study(tmp_path)
    assert "intact" in editor.rubricate("verify", package)
    reply = alter_a_reply(package)
    (package / "config/codebook.yaml").unlink()
    for name in ("Snakefile", "config/coder.py", "yaml.py"):
        (package / name).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    lines = Study(package).rubricate("verify", status=1).splitlines()
    assert set(lines[:-1]) == {
        *(f"changed: {name}" for name in (reply, "Snakefile", "config/coder.py")),
        *("missing: config/codebook.yaml", "added: yaml.py"),
    }
    assert not (tmp_path / "ran").exists()
    assert "holds no store" in editor.rubricate("verify", status=1)


def test_verify_checks_a_study(built, tmp_path):
    study = Study(shutil.copytree(built.study.folder, tmp_path / "copy"))
    assert "intact" in study.rubricate("verify")
    reply = alter_a_reply(study.folder)
    (study.folder / "results/estimates/topics.csv").write_text("edited")
    output = study.rubricate("verify", status=1)
    assert (
        f"changed: {reply}, line " in output and "changed: results/estimates/topics.csv" in output
    )
    (study.folder / reply).unlink()
    assert f"missing: {reply}" in study.rubricate("verify", status=1)


def test_in_a_new_environment_the_package_rebuilds_and_packages_itself(built, tmp_path):
    package = moved(built.whole, tmp_path)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "bare"], check=True)
    ended = reproduce(package, tmp_path / "bare/bin/python")
    assert ended.returncode == 0 and "Installing" in ended.stdout, ended.stdout
    assert tables_in(package / "rebuilt/results") == own_tables(built.whole)

    # The same once more, by a rubricate that came from a wheel.
    install = ["install", "--no-deps", "--target", tmp_path / "wheel", package / "software"]
    subprocess.run([tmp_path / "bare/bin/python", "-m", "pip", *install], check=True)
    again = Study(package / "rebuilt")
    again.environment = {"PYTHONPATH": str(tmp_path / "wheel")}
    (tmp_path / "wheel/rubricate/bundled/LICENSE").write_text("from the wheel")
    again.snakemake("replication", "--config", "offline=true")
    (package / "software/LICENSE").write_text("from the wheel")

    def software(folder):
        files = filter(Path.is_file, (folder / "software").rglob("*"))
        return {path.relative_to(folder): path.read_bytes() for path in files}

    assert software(package / "rebuilt/results/replication") == software(package)
