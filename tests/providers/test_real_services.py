"""llama.cpp, and the vendors for a maintainer with keys. The latter costs a few cents:

RUBRICATE_SMOKE=1 pytest -m slow tests/providers/test_real_services.py -k vendor
"""

import json
import os
import secrets
import time

import jsonschema
import pytest
from PIL import Image
from standin.llama import CONTEXT, llama_url  # noqa: F401
from standin.wires import SCHEMA, ask, ask_all, attach, make_request, make_wire

from rubricate.providers.attachments import tokens
from rubricate.study.attachments import inspect

pytestmark = pytest.mark.slow
paid = pytest.mark.skipif(os.environ.get("RUBRICATE_SMOKE") != "1", reason="costs money")
vendors = pytest.mark.parametrize("kind", ["openai", "anthropic"])
RICH = SCHEMA | {
    "properties": SCHEMA["properties"] | {"score": {"$ref": "#/$defs/Score"}},
    "$defs": {"Score": {"type": "integer", "minimum": 1, "maximum": 5}},
}


def check(reply):
    assert reply.ending == "complete"
    assert reply.usage.input > 0 < reply.usage.output
    jsonschema.validate({k: v for k, v in json.loads(reply.text).items() if v is not None}, RICH)


def roomy(user="A bill on hospitals", **changes):
    return make_request(user, schema=RICH, max_output_tokens=2000, **changes)


def test_llama_cpp(llama_url):  # noqa: F811
    wire = make_wire("openai_compatible", llama_url, options={"temperature": 0})
    bare = make_request("What is the capital of France?", schema=None, max_output_tokens=30)
    requests = [
        roomy(),
        make_request(max_output_tokens=2),
        make_request("word " * 2 * CONTEXT),
        bare,
    ]
    answer, cut, overflow, plain = ask_all(wire, requests)
    check(answer)
    assert (cut.ending, overflow.kind) == ("truncated", "too_long")
    assert "Paris" in plain.text


@paid
@vendors
def test_vendor_live_with_caching(kind):
    protocol = {"system": f"{secrets.token_hex()} " + "Code the title by its topic. " * 400}
    first, second = ask_all(
        make_wire(kind, requests=100, protocol=protocol), [roomy(), roomy("Tanks")]
    )
    check(first)
    assert first.usage.cache_write > 0 < second.usage.cache_read


@paid
@vendors
@pytest.mark.parametrize("name", ["page.png", "page.pdf"])
def test_vendor_attachments_cost_no_more_than_their_bound(kind, name, tmp_path):
    Image.new("RGB", (2000, 3000), "white").save(tmp_path / name)
    plain, reply = ask_all(make_wire(kind), [roomy(), roomy(attachment=attach(tmp_path, name))])
    check(reply)
    assert 0 < reply.usage.input - plain.usage.input <= tokens(kind, inspect(tmp_path, name))[1]


@paid
def test_vendor_anthropic_takes_a_temperature():
    check(
        ask(make_wire("anthropic", model="claude-haiku-4-5", options={"temperature": 0}), roomy())
    )


@paid
@vendors
def test_vendor_batch(kind, tmp_path):
    wire, token, since = make_wire(kind), secrets.token_hex(8), time.time()
    api, path = wire.batches(), tmp_path / "lines.jsonl"
    path.write_bytes(b"".join(wire.line(roomy(), f"{token}-{n}") + b"\n" for n in range(2)))
    batch = api.create(path, api.upload(path, token), token)
    while not (batch := api.look(batch.id)).ended:
        time.sleep(20)
    results = dict(api.results(batch))
    assert api.find(token, since, 2, set()).id == batch.id
    api.delete(batch, token)
    assert sorted(results) == [f"{token}-0", f"{token}-1"]
    for body in results.values():
        check(wire.read(body))
