"""OpenAI and Anthropic through their SDKs: approval, caps, batches and crashes."""

import re
from collections import Counter

import pytest
from standin import Error
from studies import Study, finish, kill, provider, texts, wait_until

both = pytest.mark.parametrize(
    "kind", ["openai", pytest.param("anthropic", marks=pytest.mark.slow)]
)
# Dollars for a million tokens, live, as both vendors list them for these models.
INPUT, OUTPUT = 0.10, 0.50


def bill(server):
    total = 0
    for call in server.bill:
        used = call.usage
        fresh = used["input"] - used["cache_read"] - used["cache_write"]
        sent = fresh + 0.1 * used["cache_read"] + 1.25 * used["cache_write"]
        total += (sent * INPUT + used["output"] * OUTPUT) * (0.5 if call.mode == "batch" else 1)
    return total / 1e6


def paid_study(folder, server, kind, rows=30, per_batch=10, **sections):
    providers = {"full": provider(server, kind, max_requests_per_batch=per_batch)}
    return Study(folder, texts(rows), providers=providers, **sections)


def each_billed_once(server, rows):
    return Counter(Counter(call.user for call in server.bill).values()) == {1: rows}


@both
def test_from_pilot_to_staged_batches(tmp_path, server, kind):
    runs = {"pilot": {"sample_size": 20}, "full": {}}
    study = paid_study(tmp_path, server, kind, rows=300, per_batch=100, runs=runs)
    study.write("codebook.yaml", {"instructions": "Read well. " * 500} | _codebook())
    assert "rubricate approve full" in study.snakemake("--forceall", status=3)
    assert "Nothing was approved" in study.rubricate("approve", typed="n\n", status=1)
    assert not server.seen
    assert "Maximum cost" in (tmp_path / "results/runs/full/REVIEW.md").read_text()

    study.rubricate("approve", "pilot", typed="y\n")
    study.snakemake(status=3)
    assert study.is_merged("pilot") and len(server.bill) == 20
    before = bill(server)
    offer = study.rubricate("approve", "full", "--max-usd", "1", typed="n\n", status=1)
    expected = float(re.search(r"Expected cost: \$([\d.]+)", offer)[1])

    server.hold = True
    study.rubricate("approve", "full", "--segments", "0:2", "--yes")
    assert "2 batches are open" in study.snakemake("--config", "wait=false", status=3)
    assert [batch["open"] for batch in study.status("full")["batches"]] == [True, True]
    server.finish()
    study.snakemake("results/runs/full/provisional.csv")
    assert 200 <= len(study.table("runs/full/provisional.csv")) == len(server.bill) <= 220

    server.hold = False
    study.rubricate("approve", "--yes")
    study.snakemake()
    assert each_billed_once(server, 300) and len(server.batches) == 3
    assert expected == pytest.approx(bill(server) - before, rel=0.1)
    costs = [float(row["cost_usd"]) for row in study.table("runs/full/outputs/results.csv")]
    assert study.summary("full")["actual_usage_cost_usd"] == pytest.approx(bill(server))
    assert sum(costs) == pytest.approx(bill(server))
    assert not server.files and (
        kind == "openai" or all(b.deleted for b in server.batches.values())
    )

    study.write_rows(texts(301))
    assert "1 of 301 answers are pending" in study.snakemake(status=3)
    assert not study.is_merged("full") and len(server.bill) == 300


def _codebook():
    return {"variables": {"label": {"categories": ["yes", "no"]}}}


STEPS = [
    ("create", "before"),
    ("create", "after"),
    ("upload", "after"),
    ("look", "after"),
    ("download", "before"),
    ("delete", "before"),
]


@both
@pytest.mark.parametrize("steps", [STEPS[:2], pytest.param(STEPS[2:], marks=pytest.mark.slow)])
def test_a_kill_at_each_step_leaves_one_batch_for_each_segment(tmp_path, server, kind, steps):
    study = paid_study(tmp_path, server, kind)
    study.rubricate("approve", "--yes")
    for endpoint, when in steps:
        if endpoint == "upload" and kind == "anthropic":
            continue
        gate = server.block(endpoint, when=when)
        process = study.start()
        gate.wait()
        kill(process)
        gate.release(abandon=when == "before")
    study.snakemake()
    assert each_billed_once(server, 30) and len(server.batches) == 3 and not server.files


@both
def test_lost_replies_and_partly_failed_batches_cost_nothing_twice(tmp_path, server, kind):
    server.drop("create", when="after")
    server.fail("create", 500, when="after", skip=1)
    server.fail("look", 503, times=2)
    server.cut("download")
    errors = {"number 5.": Error(500), "number 6.": Error(429, "rate_limit_exceeded")}

    def answer(call):
        if call.mode == "batch" and "number 7." in call.user:
            return Error(400)
        once = [text for text in errors if text in call.user and call.mode == "batch"]
        return errors.pop(once[0]) if once else None

    server.answer = answer
    study = paid_study(tmp_path, server, kind)
    study.rubricate("approve", "--yes")
    study.snakemake()
    assert each_billed_once(server, 29)
    assert {id_ for id_, status in study.statuses("full").items() if status != "ok"} == {"d7"}


@both
def test_expired_cancelled_and_unpaid_batches_keep_their_finished_answers(tmp_path, server, kind):
    server.hold, server.done_on_cancel = True, 2
    study = paid_study(tmp_path, server, kind, rows=21, per_batch=100)
    study.rubricate("approve", "--yes")
    waiting = study.start()
    wait_until(lambda: len(server.batches) == 1)
    server.finish(done=7)
    wait_until(lambda: len(server.batches) == 2)
    assert "cancelled" in study.rubricate("cancel", "full")
    assert "approval is needed" in finish(waiting, status=3).output
    assert study.status("full")["done"] == len(server.bill) == 1 + 7 + 2

    server.hold, server.credit = False, 7
    study.rubricate("approve", "--yes")
    assert "billing" in study.snakemake(status=3)
    server.credit = None
    study.snakemake()
    assert each_billed_once(server, 21)
    assert [len(batch.custom_ids) for batch in server.batches.values()] == [20, 13, 11, 4]


@pytest.mark.slow
@both
def test_a_full_queue_and_a_missing_line_fail_no_row(tmp_path, server, kind):
    server.queue_limit, omitted = 6, []
    server.omit = lambda call: not omitted and not omitted.append(call)
    study = paid_study(tmp_path, server, kind)
    study.rubricate("approve", "--yes")
    study.snakemake()
    assert set(study.statuses("full").values()) == {"ok"} and len(server.bill) == 31


def test_caps_hold_with_parallel_jobs_and_the_runs_resume(tmp_path, server):
    server.latency, server.answer = 0.02, lambda call: '{"label": "yes"}' + " " * 3000
    providers = {kind: provider(server, kind) for kind in ("openai", "anthropic")}
    runs = {"live": {"protocol": "openai", "execution": "sync"}, "batch": {"protocol": "anthropic"}}
    study = Study(tmp_path, texts(100), providers=providers, runs=runs, budget={"max_usd": 0.02})
    study.rubricate("approve", "--yes", "--max-usd", "0.01")
    assert "approved" in study.snakemake(status=3)
    assert 0.008 < bill(server) <= 0.01
    study.rubricate("approve", "--yes")
    assert "budget" in study.snakemake(status=3)
    assert 0.018 < bill(server) <= 0.02
    study.configure(budget={"max_usd": 1})
    study.snakemake()
    assert len(server.bill) == 200


def test_an_unknown_price_blocks_and_a_bad_option_costs_no_batch(tmp_path, server):
    settings = provider(server, "anthropic", model="unheard-of", options={"temperature": 0})
    study = Study(tmp_path, texts(30), providers={"full": settings})
    assert "input_price_per_million" in study.rubricate("approve", "--yes", status=1)
    prices = {"input_price_per_million": 1, "output_price_per_million": 5}
    study.configure(providers={"full": settings | prices | {"model": "claude-haiku-5-5"}})
    study.rubricate("approve", "--yes")
    assert "temperature" in study.snakemake(status=3)
    assert not server.batches and not server.bill


@pytest.mark.parametrize("act", [["cancel", "full"], ["approve", "--yes", "--max-usd", "0.000001"]])
def test_a_live_run_obeys_a_withdrawn_or_lowered_approval_at_once(tmp_path, server, act):
    providers = {"full": provider(server, "openai", max_concurrency=2)}
    study = Study(tmp_path, texts(200), providers=providers, runs={"full": {"execution": "sync"}})
    study.rubricate("approve", "--yes")
    gates = [server.block("live", when="after", skip=skip) for skip in (4, 5)]
    process = study.start()
    for gate in gates:
        gate.wait()
    study.rubricate(*act)
    for gate in gates:
        gate.release()
    assert "194 of 200 answers are pending" in finish(process, status=3).output
    assert len(server.bill) == 6
