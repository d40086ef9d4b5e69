"""`--software-deployment-method conda`."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
import yaml
from standin.llama import require
from studies import Study, texts

ROOT = Path(__file__).parents[2]
CODER = """
import json, pathlib, sys

def answer(request):
    files = {name: module.__file__ for name, module in sys.modules.items()
             if name in ("numpy", "msgspec", "pydantic", "uvloop", "pandas")}
    pathlib.Path("modules.json").write_text(json.dumps(files))
    return '{"label": "yes"}'
"""


def test_the_environment_lists_the_dependencies_of_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    environment = yaml.safe_load((ROOT / "envs/rubricate.yaml").read_bytes())
    needed = {line for line in project["dependencies"] if not line.startswith("snakemake")}
    assert set(environment["dependencies"][-1]["pip"]) == needed


@pytest.mark.slow
def test_steps_run_in_the_environment(tmp_path):
    require(shutil.which("conda"), "Put conda-forge's conda on PATH.")
    coder = {"kind": "python", "function": "coder.py:answer"}
    study = Study(tmp_path, texts(10), providers={"coder": coder}, runs={"full": {"shards": 2}})
    study.write("coder.py", CODER)
    conda = ("--software-deployment-method", "conda")

    assert "full: 10 rows: 10 ok." in study.snakemake(*conda)
    modules = json.loads((tmp_path / "modules.json").read_bytes())
    assert modules.keys() == {"numpy", "msgspec", "pydantic", "uvloop"}
    assert all(Path(file).is_relative_to(tmp_path / ".snakemake") for file in modules.values())
    assert "Nothing to be done" in study.snakemake(*conda)

    tables = study.csv_bytes()
    study.delete_results()
    study.snakemake("--config", "offline=true")
    assert study.csv_bytes() == tables
