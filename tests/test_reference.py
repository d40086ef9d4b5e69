"""The generated reference follows the typed definition, and the defaults stay as they are."""

import json
import runpy
from pathlib import Path

import jsonschema
import pytest
import yaml
from studies import Study, texts

from rubricate.protocol.define import define
from rubricate.protocol.packing import Unit
from rubricate.study.load import load_study

ROOT = Path(__file__).parents[1]


def test_the_reference_and_schemas_are_up_to_date():
    generated = runpy.run_path(str(ROOT / "scripts/generate_reference.py"))["generated"]()
    stale = [path for path, text in generated.items() if path.read_text("utf-8") != text]
    assert not stale, "Run scripts/generate_reference.py."


@pytest.mark.parametrize("name", ["config", "codebook"])
def test_editors_accept_the_example(name):
    schema = json.loads((ROOT / f"workflow/schemas/{name}.schema.json").read_bytes())
    jsonschema.validate(yaml.safe_load((ROOT / f"config/{name}.yaml").read_bytes()), schema)


def test_a_rows_hash_is_that_of_its_json():
    # printf '{"text":"café"}' | sha256sum
    assert Unit({"text": "café"}).hash() == "fddf2a5f8e88ebba1f1d753f3f100778"


@pytest.mark.parametrize(
    ("task", "fingerprint"),
    [
        ({}, "8b460069179b5690703cd5d0333b0075"),
        ({"rows_per_request": 5}, "30b0e14578f2e8c71d11e183e465dc8a"),
        ({"reply": "label"}, "43075190cb16273a89252d6036ca4bf1"),
    ],
)
def test_default_prompts_keep_their_fingerprints(tmp_path, task, fingerprint):
    """A change to one of these would make every user buy their corpus again."""
    made = Study(tmp_path, texts(1), providers={"openai": {"model": "m"}}, task=task)
    details = {"definition": "D.", "include": ["i"], "exclude": ["e"], "examples": ["x", "y"]}
    categories = [{"label": "a", "counterexamples": ["c"], **details}, "b"]
    variables = {"topic": {"definition": "T.", "categories": categories}}
    if "reply" not in task:
        variables |= {kind: {"type": kind} for kind in ("boolean", "number", "text")}
        variables |= {
            kind: {"type": kind, "categories": ["a", "b"]} for kind in ("ordinal", "multi")
        }
        variables |= {"count": {"type": "integer", "minimum": 0, "optional": True}}
    explained = {"evidence": "reply" not in task, "rationale": "reply" not in task}
    codebook = {"name": "N", "unit": "u", "instructions": "I.", "variables": variables}
    made.write("codebook.yaml", codebook | explained)
    study = load_study(root=tmp_path)
    assert define(study, study.protocols["openai"]).fingerprint == fingerprint
