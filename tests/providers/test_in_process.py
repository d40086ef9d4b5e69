import json
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from standin.wires import SCHEMA, ask, ask_all, make_request, make_wire

from rubricate.providers.base import Fault, Usage
from rubricate.study.provider import DEFAULT_LOCAL_MODEL

TOPICS = {"health": "Hospitals, doctors and medicine", "defense": "The army, weapons and war"}


def coder(folder, source, **settings):
    (folder / "coder.py").write_text(source, encoding="utf-8")
    return make_wire("python", folder=folder, function="coder.py:answer", **settings)


@pytest.mark.parametrize("prefix", ["", "async "])
def test_a_function_answers_and_cannot_spoil_later_requests(prefix, tmp_path):
    (tmp_path / "coder_words.py").write_text("MARK = 'é'", encoding="utf-8")
    source = f"""
import numpy, coder_words
{prefix}def answer(request):
    text = request.schema["required"].pop() + request.options.pop("x") + coder_words.MARK
    return {{"response_text": text, "sent_tokens": numpy.int64(3), "rec_tokens": 4}}
"""
    replies = ask_all(coder(tmp_path, source), [make_request(options={"x": "!"})] * 2)
    assert [(reply.text, reply.usage) for reply in replies] == [("topic!é", Usage(3, 4, 7))] * 2
    assert SCHEMA["required"] == ["topic"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (coder.py, line 2)"),
        ("raise SystemExit(3)", "SystemExit"),
        ("next(iter([]))", "StopIteration"),
        ("return {'topic': 'health'}", "no text"),
    ],
)
def test_a_failing_function_is_a_failed_call(body, message, tmp_path):
    fault = ask(coder(tmp_path, f"def answer(request):\n    {body}\n"))
    assert fault.kind == "doubtful"
    assert message in fault.message


@pytest.mark.parametrize(
    ("source", "message"), [("def answer(", "line 1"), ("x = 1", "no function")]
)
def test_a_function_that_cannot_be_loaded_stops_the_run(source, message, tmp_path):
    with pytest.raises(Fault, match=message) as caught:
        ask(coder(tmp_path, source))
    assert caught.value.kind == "setup"


def test_plain_functions_run_side_by_side(tmp_path):
    source = (
        "import threading\nfour = threading.Barrier(4)\ndef answer(r): return str(four.wait(9))"
    )
    replies = ask_all(
        coder(tmp_path, source, max_concurrency=4), [make_request()] * 4, together=True
    )
    assert sorted(reply.text for reply in replies) == list("0123")


def test_a_stuck_function_does_not_keep_the_process_alive(tmp_path):
    coder(tmp_path, "import time\ndef answer(request): time.sleep(999)")
    program = (
        f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n"
        "from standin.wires import *\n"
        "print(ask(make_wire('python', function='coder.py:answer', timeout_seconds=0.1)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, timeout=60
    )
    assert b"took more than" in done.stdout


def local(**settings):
    return make_wire("local", protocol={"categories": {"topic": TOPICS}}, **settings)


def test_the_local_model_reads_a_text_to_its_end():
    long = "Nurses treat patients. " * 150 + "Soldiers fire missiles from tanks. " * 600
    titles = ["A bill to fund cancer clinics", "A bill to buy submarines", long, ""]
    replies = ask_all(local(), map(make_request, titles), together=True)
    assert [json.loads(reply.text)["topic"] for reply in replies[:3]] == [
        "health",
        "defense",
        "defense",
    ]
    assert replies[2].usage.input == 150 * 4 + 600 * 6
    assert ask_all(local(), map(make_request, titles[::-1]), offline=True) == replies[::-1]


def test_the_local_model_may_be_a_folder(tmp_path):
    (tmp_path / "mine").mkdir()
    for name in ("onnx/model.onnx", "tokenizer.json"):
        (tmp_path / "mine" / Path(name).name).symlink_to(hf_hub_download(DEFAULT_LOCAL_MODEL, name))
    (reply,) = ask_all(
        local(model="mine", folder=tmp_path), [make_request(schema=None)], offline=True
    )
    assert reply.text == "health"
    assert reply.model.startswith("mine@sha256:")
    with pytest.raises(Fault, match="cannot be loaded offline"):
        ask_all(local(model="missing", folder=tmp_path), [], offline=True)
