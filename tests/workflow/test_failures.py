"""Every row comes out with an answer or a reason, and an outage is never a row's failure."""

import json
import math
import socket
from collections import Counter

import pytest
from standin import Error, Say, StandIn, default_answer
from studies import Study, provider, texts


def asked(server, text):
    return sum(text in call.user for call in server.calls)


def test_each_failure_is_named_and_retry_asks_for_those_rows_alone(tmp_path, server):
    replies = {
        "off-list": {"label": "perhaps"},
        "prose": "I think yes.",
        "cut": Say('{"label": "ye', "truncated"),
        "refuse": Say("I cannot.", "refused"),
        "long": Error(400, "context_length_exceeded"),
        "poison": Error(400),
        "crash": Error(500),
        "shouting": {"label": " YES "},
    }
    server.answer = lambda call: next((r for word, r in replies.items() if word in call.user), None)
    rows = [{"id": word, "text": word} for word in replies] + [{"id": "empty", "text": " "}]
    study = Study(tmp_path, rows + texts(20), providers={"own": provider(server)})
    assert "7 rows failed" in study.snakemake()
    assert {id_: status for id_, status in study.statuses("own").items() if status != "ok"} == {
        "off-list": "invalid",
        "prose": "invalid",
        "cut": "truncated",
        "refuse": "refused",
        "long": "too_long",
        "poison": "rejected",
        "crash": "rejected",
        "empty": "blank",
    }
    assert [asked(server, word) for word in ("off-list", "cut", "long", "shouting")] == [3, 1, 1, 1]
    assert {row["record_id"]: row["label"] for row in study.merged("own")}["shouting"] == "yes"
    failures = {failure["record_id"]: failure for failure in study.failures("own")}
    assert failures["prose"]["raw_reply"] == "I think yes." and len(failures) == 8
    audit = study.json("runs/own/run_reports/audit.json")
    assert (audit["valid_records"], len(audit["missing_record_ids"])) == (21, 7)

    del replies["cut"], replies["prose"]
    calls = len(server.calls)
    study.configure(task={"max_output_tokens": 2000})
    study.snakemake()
    assert len(server.calls) == calls + 1
    limits = Counter(
        row["max_output_tokens"] for row in study.table("runs/own/outputs/results.csv")
    )
    assert limits == {"1000": 21, "2000": 1}

    study.rubricate("retry", "own")
    assert "5 rows failed" in study.snakemake()
    assert asked(server, "Text number") == 20 and study.statuses("own")["prose"] == "ok"


def test_a_pack_keeps_its_good_rows_and_is_split_around_a_bad_one(tmp_path, server):
    def answer(call):
        reply, sent = default_answer(call), [record["text"] for record in call.records]
        if "Text number 3." in sent:
            return Say('{"results": [', "truncated")
        if "Text number 4." in sent:
            return "not JSON"
        if len(sent) == 5:
            first, _omitted, repeated, *rest = reply["results"]
            invented = first | {"record_id": "r99"}
            return {"results": [*rest, repeated, repeated, invented, first]}
        return reply

    server.answer = answer
    study = Study(
        tmp_path, texts(40), providers={"own": provider(server)}, task={"rows_per_request": 5}
    )
    study.snakemake()
    failed = {id_: status for id_, status in study.statuses("own").items() if status != "ok"}
    assert failed == {"d3": "truncated", "d4": "invalid"}
    schema = {"type": "object", "properties": {"label": {"enum": ["yes", "no", "maybe"]}}}
    for row in study.merged("own"):
        alone = type("Call", (), {"schema": schema, "records": [{"text": row["text"]}]})
        assert row["label"] in ("", default_answer(alone)["label"])


@pytest.mark.parametrize("trouble", ["dead", "key", "model", "option", "credit", "overloaded"])
def test_trouble_with_the_provider_stops_the_run_and_fails_no_row(tmp_path, server, trouble):
    settings = provider(server, identity="the model")
    with socket.create_server(("127.0.0.1", 0)) as closed:
        nobody = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
    server.key = "other" if trouble == "key" else None
    server.models = ["other"] if trouble == "model" else None
    server.credit = 25 if trouble == "credit" else None
    errors = {"option": Error(400, None, "Bad option."), "overloaded": Error(503)}
    server.answer = lambda call: errors.get(trouble)
    broken = settings | {"base_url": nobody} if trouble == "dead" else settings
    study = Study(tmp_path, texts(60), providers={"own": broken})
    causes = {"dead": "Cannot reach", "key": "401", "model": "does not exist", "credit": "billing"}
    assert causes.get(trouble, "calls are failing") in study.snakemake(status=3)
    standing = study.status("own")
    assert (standing["failed"], standing["done"]) == (0, len(server.bill))
    assert not study.is_merged("own")

    server.key = server.models = server.credit = server.answer = None
    study.configure(providers={"own": settings})
    study.snakemake()
    assert len(server.bill) == 60 and set(study.statuses("own").values()) == {"ok"}


def test_passing_faults_fail_no_row(tmp_path, server):
    server.fail("live", 500, skip=10, times=30)
    server.fail("live", Error(429, None, "Slow down.", {"Retry-After": "1"}), skip=60, times=2)
    server.drop("live", skip=90, times=3)
    study = Study(tmp_path, texts(150), providers={"own": provider(server)})
    study.snakemake()
    assert len(server.bill) == 150 and set(study.statuses("own").values()) == {"ok"}


@pytest.mark.slow
def test_a_server_that_dies_part_way_fails_no_row(tmp_path, server):
    server.drop("live", skip=50, times=math.inf)
    study = Study(tmp_path, texts(200), providers={"own": provider(server)})
    assert "150 of 200 answers are pending" in study.snakemake(status=3)


def test_a_new_protocol_that_yields_nothing_usable_stops_early(tmp_path, server):
    server.answer = lambda call: "Gladly!"
    study = Study(tmp_path, texts(500), providers={"own": provider(server)})
    assert "Gladly!" in study.snakemake(status=3)
    assert len(server.bill) < 30 and study.status("own")["failed"] == 0


def test_a_prompt_that_the_server_clipped_silently_is_not_accepted(tmp_path):
    class Clipping(StandIn):
        async def _live(self, request, api):
            reply = json.loads(json.dumps(await super()._live(request, api)))
            reply["usage"]["prompt_tokens"] = min(reply["usage"]["prompt_tokens"], 2050)
            return reply

    with Clipping() as server:
        rows = [*texts(2), {"id": "long", "text": "word " * 6400}]
        study = Study(tmp_path, rows, providers={"own": provider(server)})
        study.snakemake()
    assert study.statuses("own") == {"d0": "ok", "d1": "ok", "long": "too_long"}


@pytest.mark.parametrize("kind", ["openai_compatible", "openai"])
def test_calls_that_always_time_out_are_tried_as_often_as_approved(tmp_path, server, kind):
    server.block("live", when="after", times=math.inf)
    settings = provider(server, kind, timeout_seconds=0.2)
    study = Study(tmp_path, texts(3), providers={"own": settings}, runs={"own": {"sample_size": 3}})
    study.rubricate("approve", "--yes")
    assert "within 0.2 s. Raise timeout_seconds" in study.snakemake(status=3)
    assert sorted(Counter(call.user for call in server.bill).values()) == [3, 3, 3]
