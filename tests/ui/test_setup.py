"""Editing a study, and the preview."""

import html
import re

import pytest
from apps import App
from standin import StandIn
from studies import Study, provider, texts, wait_until

CONFIG, CODEBOOK = "config/config.yaml", "config/codebook.yaml"
WRITTEN = "# Ours\r\nvariables:\r\n  label:  # the one\r\n    categories: [yes, no]  # two\r\n"
DEFINITION = ["variables", 0, "categories", 1, "definition"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with StandIn() as server:
        providers = {"full": provider(server, "openai")}
        runs = {"full": {"execution": "sync"}}
        study = Study(tmp_path_factory.mktemp("setup"), texts(30), providers=providers, runs=runs)
        with App(study) as app:
            yield study, app, server


@pytest.fixture
def study(running):
    running[0].write("codebook.yaml", WRITTEN)
    running[0].configure()
    return running[0]


@pytest.fixture
def app(running, study):
    return running[1]


def opened(app, *edits):
    files = app.ask("/setup/fields", {"tab": "codebook"})["files"]
    return {"files": files, "edits": [{"file": f, "at": at, "value": v} for f, at, v in edits]}


def test_saving_changes_one_value_and_no_other_byte(app, study):
    app.ask("/setup/fields", opened(app, (CODEBOOK, DEFINITION, "Says: no")) | {"act": "save"})
    expected = WRITTEN.replace("no]", """{label: "no", definition: 'Says: no'}]""")
    saved = (study.folder / CODEBOOK).read_bytes().decode()
    assert saved.replace("'no'", '"no"') == expected


def test_an_edit_made_outside_is_never_overwritten(app, study):
    form = opened(app, (CODEBOOK, DEFINITION, "Ours"), (CONFIG, ["budget", "max_usd"], 3))
    study.write("codebook.yaml", WRITTEN + "unit: theirs\r\n")
    assert "changed elsewhere" in app.refusal("/setup/fields", form | {"act": "save"})
    assert "theirs" in (study.folder / CODEBOOK).read_text()
    assert "budget" not in (study.folder / CONFIG).read_text()


def test_a_problem_names_its_field_and_blocks_saving(app):
    form = opened(app, (CODEBOOK, ["variables", 0, "type"], "ranked"))
    [problem] = app.ask("/setup/check", form)["found"]
    assert problem["key"] == f"{CODEBOOK}|variables.0.type."
    assert "ranked" in app.refusal("/setup/fields", form | {"act": "save"})


def test_a_broken_config_opens_as_text(app, study):
    study.write("config.yaml", "input: [\n")
    assert app.ask("/setup/fields", {"tab": "table"})["tab"] == "files"
    assert "not valid YAML" in app.request("/run", headers={"Accept": "text/html"}).text


def test_another_table_gets_its_own_columns(app):
    path = app.ask("/start/upload", content=b"key,speech\nk,We must act\n", name="new.csv")["path"]
    assert "exists already" in app.refusal("/start/upload", content=b"", name="new.csv")
    checked = app.ask("/setup/check", opened(app, (CONFIG, ["input", "path"], path)))
    assert not checked["found"] and "&lt;speech&gt;We must act" in checked["html"]


def test_the_preview_is_what_an_approved_run_sends(app, study, running):
    server, form = running[2], opened(app, (CODEBOOK, DEFINITION, "<b>Not yet saved</b>"))
    shown = app.ask("/setup/check", form | {"row": "d17"})["html"]
    assert "<b>" not in shown

    asked = {"runs": ["full"]}
    early = app.ask("/run/approve", asked)
    app.ask("/setup/fields", form | {"act": "save"})
    assert "has changed" in app.refusal("/run/approve", asked | early)
    assert "sum of dollars" in app.refusal("/run/approve", asked | {"max_usd": "nan"})
    terms = app.ask("/run/approve", asked)
    assert "awaiting approval" in app.ask("/run/status")["html"]
    assert re.search(r"≈ (\$[\d.]+)", shown)[1] in "".join(terms["terms"])
    assert "gpt-6-luna" in terms["terms"][0]
    app.ask("/run/approve", asked | terms)
    assert "ready to ask" in app.ask("/run/status")["html"]

    # Writing the default prompts out changes no request, so the approval stands.
    files = app.ask("/setup/fields", {"act": "own prompts"})["files"]
    app.ask("/setup/fields", {"files": files, "act": "save"})
    assert "${field_text}" in (study.folder / "config/user.txt").read_text()
    assert app.run_workflow()["state"] == "finished"
    [call] = [call for call in server.bill if "number 17." in call.user]
    system, user, _ = map(html.unescape, re.findall("(?s)<pre>(.*?)</pre>", shown))
    assert (call.system, call.user) == (system, user)
    assert "30 of 30" in app.ask("/run/status")["html"]


def test_cancelling_stops_the_workflow_and_its_batch(app, study, running):
    server = running[2]
    server.hold = True
    asked = {"runs": ["full"]}
    edits = (CONFIG, ["runs", "full"], {"execution": "batch", "draw": 1})
    app.ask("/setup/fields", opened(app, edits) | {"act": "save"})
    app.ask("/run/approve", asked | app.ask("/run/approve", asked))
    app.ask("/run/start", {})
    wait_until(lambda: server.count("look"))
    assert "waiting for batches" in app.ask("/run/status")["html"]
    assert "1 batch(es) cancelled" in app.ask("/run/cancel", {"run": "full"})["lines"][-1]
    ended = app.ask("/run/workflow")
    assert ended["state"] == "stopped" and "Interrupted" in ended["output"]
    assert server.count("cancel") == 1
