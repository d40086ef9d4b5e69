"""A provider whose server the workflow starts and stops."""

import os
import signal

import pytest
from studies import Study, finish, kill, provider, texts, wait_until

pytestmark = pytest.mark.slow

ROWS = 40


@pytest.fixture
def study(relays, tmp_path):
    node = relays.provider | {"max_concurrency": 1}
    return Study(tmp_path / "study", texts(ROWS), providers={"node": node})


def test_the_server_runs_only_while_answers_are_missing(server, relays, study):
    study.environment["http_proxy"] = server.url.removesuffix("/v1") + "/no-proxy"
    study.rubricate("check")
    study.rubricate("status")
    assert "offline=true" in study.snakemake("--config", "offline=true", status=3)
    assert not relays.started

    study.snakemake()
    assert len(relays.started) == 1 and not relays.alive
    assert len(server.bill) == ROWS
    assert study.summary("node")["answers_from_store"] == 0
    tables = study.csv_bytes()

    edited = relays.provider | {"serve": "exit 1 ${port}", "resources": {"gpu": 1}}
    study.configure(providers={"node": edited})
    assert "Nothing to be done" in study.snakemake()
    study.delete_results()
    study.snakemake()
    assert study.csv_bytes() == tables

    study.configure(providers={"node": provider(server, identity="")})
    study.snakemake()
    assert len(server.bill) == ROWS


@pytest.mark.parametrize(
    "ending",
    [
        "kill",
        pytest.param("interrupt", marks=pytest.mark.slow),
        pytest.param("crash", marks=pytest.mark.slow),
    ],
)
def test_no_server_outlives_its_job(server, relays, study, ending):
    gate = server.block("live", skip=10)
    process = study.start()
    gate.wait()
    assert len(relays.alive) == 2
    if ending == "kill":
        kill(process)
    elif ending == "interrupt":
        os.killpg(process.pid, signal.SIGINT)
        finish(process, status=None)
    else:
        os.kill(relays.started[0]["pids"][0], signal.SIGKILL)
        assert "its server ended with status -9" in finish(process, status=3).output
    gate.release(abandon=True)
    wait_until(lambda: not relays.alive, seconds=20)

    study.snakemake()
    assert set(study.statuses("node").values()) == {"ok"}
    assert len(server.bill) == ROWS


def test_a_server_that_does_not_start_is_quoted(relays, study):
    model = "it's $(a) model"
    fails = {"serve": 'echo "No ${model} on ${port}" >&2; exit 7', "model": model}
    deaf = {"serve": relays.provider["serve"].replace("${port}", "$((0 * ${port}))")}
    deaf["startup_seconds"] = 3
    study.configure(providers={"fails": relays.provider | fails, "deaf": relays.provider | deaf})
    output = study.snakemake(status=3)
    assert "ended with status 7" in output and f"No {model} on " in output
    assert "was not ready after 3 s" in output
    assert relays.started and not relays.alive


def test_mistakes_are_named(study):
    kind = {"kind": "openai_compatible", "model": "small"}
    study.configure(
        providers={
            "a": kind | {"serve": "vllm serve --port {port}"},
            "b": kind | {"serve": "x $port", "base_url": "http://localhost:1/v1"},
            "c": kind | {"serve": "x $port", "resources": {"gpus": 1}},
            "d": kind | {"serve": "x $port", "kind": "openai"},
        }
    )
    output = study.rubricate("check", status=1)
    for remedy in ("--port ${port}", "Remove base_url", 'mean "gpu"', "kind: openai_compatible"):
        assert remedy in output
