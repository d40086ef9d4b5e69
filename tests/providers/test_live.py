import json
import socket
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from standin import Error, Say, StandIn
from standin.wires import MODELS, ask, ask_all, make_request, make_wire

from rubricate.providers.base import MAX_REPLY_BYTES, Fault, Usage
from rubricate.providers.faults import outcome

kinds = pytest.mark.parametrize("kind", MODELS)


@kinds
def test_prompts_arrive_verbatim_and_the_reply_is_read(kind, server):
    text = ' café 中文 "%b" \\ ${x}\u2028<|endoftext|>\n'
    reply = ask(make_wire(kind, server.url), make_request(text))
    (call,) = server.bill
    assert (call.system, call.user, call.limit) == ("Code the title.", text, 100)
    assert json.loads(reply.text)["topic"] in ("health", "defense")
    assert (reply.ending, reply.model) == ("complete", MODELS[kind])
    assert (reply.usage.input, reply.usage.output) == (call.usage["input"], call.usage["output"])
    assert call.body.get("store") is (False if kind == "openai" else None)


@kinds
def test_truncation_refusal_and_bare_labels(kind, server):
    server.answer = lambda call: {"a": "x" * 999, "b": Say("No.", "refused"), "c": "health"}[
        call.user
    ]
    replies = ask_all(make_wire(kind, server.url), [make_request(u, schema=None) for u in "abc"])
    assert [reply.ending for reply in replies] == ["truncated", "refused", "complete"]
    assert (replies[2].text, server.bill[2].schema) == ("health", None)


@pytest.mark.parametrize(
    ("kind", "key", "option"),
    [("openai", "text", {"verbosity": "low"}), ("anthropic", "output_config", {"effort": "low"})],
)
def test_options_join_the_format(kind, key, option, server):
    ask(make_wire(kind, options={key: option | {"format": None}, "metadata": {"user_id": "1"}}))
    (call,) = server.bill
    assert call.schema
    assert option.items() < call.body[key].items()
    assert call.body["metadata"] == {"user_id": "1"}


def test_a_temperature_is_sent_where_anthropic_takes_it_and_never_dropped(server):
    options = {"temperature": 0}
    ask(
        make_wire(
            "anthropic", server.url.removesuffix("/v1"), model="claude-haiku-4-5", options=options
        )
    )
    assert server.bill[0].body["temperature"] == 0
    fault = ask(make_wire("anthropic", options=options))
    assert fault.kind == "setup"
    assert "temperature" in fault.message


@kinds
@pytest.mark.parametrize(
    ("setting", "value", "expected"),
    [
        ("key", "other", "setup"),
        ("models", [], "setup"),
        ("credit", 0, "billing"),
        ("context", 5, "too_long"),
    ],
)
def test_the_cause_of_a_refused_call_is_named(kind, setting, value, expected, server):
    setattr(server, setting, value)
    fault = ask(make_wire(kind, server.url))
    assert (fault.kind, fault.may_have_run) == (expected, False)
    assert "secret" not in fault.message


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (429, {"error": {"type": "insufficient_quota", "code": "insufficient_quota"}}, "billing"),
        (
            429,
            {
                "error": {
                    "type": "rate_limit_error",
                    "details": {"error_code": "enforced_spend_limit_reached"},
                }
            },
            "billing",
        ),
        (
            400,
            {"error": {"message": "You have reached your specified API usage limits."}},
            "billing",
        ),
        (
            429,
            {"error": {"code": "rate_limit_exceeded", "message": "See your billing page."}},
            "rate_limit",
        ),
        (400, {"error": {"code": 400, "type": "exceed_context_size_error"}}, "too_long"),
        (
            400,
            {"object": "error", "message": "This model's maximum context length is 4096"},
            "too_long",
        ),
        (400, {"error": "the input length exceeds the context length"}, "too_long"),
        (400, {"error": {"code": "invalid_prompt"}}, "rejected"),
        (400, [{"error": {"message": "Invalid schema"}}], "setup"),
        (400, {"detail": "no"}, "doubtful"),
        (503, "Loading model", "outage"),
        (529, {"type": "error", "error": {"type": "overloaded_error"}}, "outage"),
        (500, None, "server"),
        (200, {"status": "failed", "output": [], "error": {"code": "server_error"}}, "server"),
        (200, {"status": "failed", "output": [], "error": {"code": "image_too_large"}}, "rejected"),
        (200, {"error": {"code": 429, "message": "upstream"}}, "rate_limit"),
        (200, {"hello": "world"}, "doubtful"),
        (200, b"<html>Sign in \xff</html>", "doubtful"),
        (200, b'{"choices": [', "doubtful"),
    ],
)
def test_errors_are_classified(status, body, expected):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    assert outcome(status, body, {}, str).kind == expected


def test_hints_of_when_to_return_are_read(server):
    soon = datetime.now(UTC) + timedelta(seconds=90)
    hints = [
        {"Retry-After": "90"},
        {"Retry-After": "1", "Retry-After-Ms": "90000"},
        {"Retry-After": soon.strftime("%a, %d %b %Y %H:%M:%S GMT")},
        {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m30s"},
        {
            "anthropic-ratelimit-requests-remaining": "0",
            "anthropic-ratelimit-requests-reset": soon.isoformat(),
        },
        {
            "Retry-After": "soon",
            "x-ratelimit-remaining-tokens": "5",
            "x-ratelimit-reset-tokens": "1m",
        },
    ]
    server.answer = lambda call: Error(429, headers=hints[int(call.user)])
    faults = ask_all(make_wire("openai"), [make_request(str(n)) for n in range(6)])
    assert [fault.retry_after for fault in faults] == [pytest.approx(90, abs=10)] * 5 + [None]


def test_only_a_call_that_arrived_may_have_run(server):
    server.drop("live", when="after")
    server.cut("live", skip=1)
    server.block("live", skip=2)
    faults = ask_all(make_wire("openai", timeout_seconds=1), [make_request()] * 3)
    assert [(fault.kind, fault.may_have_run) for fault in faults] == [("outage", True)] * 3
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        fault = ask(make_wire("openai", f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}"))
    assert (fault.kind, fault.may_have_run) == ("outage", False)
    assert "hunter2" not in fault.message


def test_a_compatible_server_gets_only_its_own_key(server, monkeypatch):
    monkeypatch.setenv("NODE_KEY", "node-key\n")
    ask(make_wire("openai_compatible", server.url))
    ask(make_wire("openai_compatible", server.url, api_key_env_var="NODE_KEY"))
    server.answer = lambda call: Error(400, message="p@ss is wrong")
    fault = ask(make_wire("openai_compatible", server.url.replace("//", "//me:p%40ss@")))
    expected = [None, "Bearer node-key", "Basic " + b64encode(b"me:p@ss").decode()]
    assert [headers.get("Authorization") for _, headers in server.seen] == expected
    assert "p@ss" not in fault.message


def test_nothing_is_sent_without_a_key_or_offline(server, monkeypatch):
    with pytest.raises(Fault, match="offline"):
        ask_all(make_wire("openai"), [make_request()], offline=True)
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(Fault, match="OPENAI_API_KEY is not set"):
        ask(make_wire("openai"))
    assert not server.seen


def test_a_redirect_is_not_followed(server):
    server.fail("live", Error(307, headers={"Location": f"{server.url}/responses"}))
    assert ask(make_wire("openai")).kind == "setup"
    assert server.count("live") == 1


def test_proxy_variables_are_honoured(server, monkeypatch):
    with StandIn() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        for bypass in ("localhost", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", bypass)
            ask(make_wire("openai"))
        assert (len(proxy.bill), len(server.bill)) == (1, 1)


def test_an_endless_reply_is_cut_off(server):
    server.answer = lambda call: "x" * MAX_REPLY_BYTES
    assert "longer than" in ask(make_wire("openai"), make_request(max_output_tokens=10**8)).message


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("system", "start", "requests", "cached"),
    [
        (8000, 0, 100, 2000),
        (8000, 400, 100, 2100),
        (400, 8000, 100, 2100),
        (8000, 0, 2, 0),
        (400, 0, 100, 0),
    ],
)
def test_only_a_shared_prefix_that_pays_is_cached(kind, system, start, requests, cached, server):
    protocol = {"system": "s" * system, "user": "$$" * start + "${records_json} End."}
    users = ["$" * start + row * 9000 + " End." for row in "ab"]
    first, second = ask_all(
        make_wire(kind, requests=requests, protocol=protocol), map(make_request, users)
    )
    assert [(call.system, call.user) for call in server.bill] == [("s" * system, u) for u in users]
    assert (first.usage.cache_write, first.usage.cache_read) == (cached, 0)
    assert (second.usage.cache_write, second.usage.cache_read) == (0, cached)
    assert second.usage.input == server.bill[1].usage["input"]


def test_older_openai_models_get_no_cache_settings(server):
    wire = make_wire("openai", model="gpt-5-mini", requests=100, protocol={"system": "s" * 8000})
    assert ask(wire).ending == "complete"


@pytest.mark.parametrize("bad", [-1, 1.5, "12", True, 10**30])
def test_a_count_that_is_no_count_is_unknown(bad):
    body = json.dumps({"usage": {"prompt_tokens": bad, "completion_tokens": 3.0}}).encode()
    assert make_wire("openai").read(
        body.replace(b"prompt", b"input").replace(b"completion", b"output")
    ).usage == Usage(None, 3, malformed=True)


KEYS = "choices message content output usage type text refusal stop_reason input_tokens error code"
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["message", "text", "output_text", "refusal"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
)


@settings(derandomize=True, deadline=None)
@given(JSON.map(lambda value: json.dumps(value).encode()) | st.binary())
def test_any_body_can_be_read(body):
    for kind in ("openai", "anthropic", "openai_compatible", "local"):
        assert isinstance(make_wire(kind, "http://127.0.0.1").read(body).text, str)
    assert isinstance(outcome(200, body, {}, str), bytes | Fault)
    assert outcome(400, body, {}, str).message
