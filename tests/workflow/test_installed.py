"""Real components: an installed package with the real local model, and a generative server."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest
from standin.llama import llama_url  # noqa: F401
from studies import FREE, LABELS, Study, texts

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def test_installed_from_git_the_example_codes_its_bills(tmp_path):
    """pip builds a wheel from the URL, so this shows that the wheel is complete too."""
    tools, study = tmp_path / "my tools/bin", tmp_path / "my study"
    subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
    environment = {name: value for name, value in os.environ.items() if "API_KEY" not in name}
    for command, folder in [
        ([tools / "pip", "install", "--quiet", f"git+{ROOT.as_uri()}"], tmp_path),
        ([tools / "rubricate", "init", study], tmp_path),
        ([tools / "snakemake", "--cores", "2"], study),
    ]:
        subprocess.run(command, cwd=folder, env=environment, check=True)
    with (ROOT / "config/data/us-bills.csv").open(encoding="utf-8") as file:
        human = {row["id"]: row["topic"] for row in csv.DictReader(file)}
    coded = {row["record_id"]: row["topic"] for row in Study(study).merged("full")}
    assert list(coded) == list(human)
    # Always answering the largest class gives 0.21.
    assert sum(coded[id_] == topic for id_, topic in human.items()) / len(human) > 0.75


def test_a_real_generative_server(tmp_path, llama_url):  # noqa: F811
    server = {"kind": "openai_compatible", "model": "smol", "base_url": llama_url, **FREE}
    study = Study(
        tmp_path,
        [*texts(6), {"id": "long", "text": "word " * 4000}],
        providers={"llama": server | {"options": {"temperature": 0}, "max_concurrency": 2}},
        protocols={"single": {}, "packed": {"task": {"rows_per_request": 2}}},
    )
    study.snakemake()
    rows = study.merged("single")
    assert [row["status"] for row in rows] == ["ok"] * 6 + ["too_long"]
    assert all(row["label"] in LABELS for row in rows[:6])
    assert study.statuses("packed")["long"] == "too_long"
    assert study.summary("single")["input_tokens"] > 0
