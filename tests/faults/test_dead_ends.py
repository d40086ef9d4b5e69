"""Provider faults that must neither fail a row nor leave a run with no way to finish."""

import math
import shutil
import signal
from collections import Counter

import pytest
from faults.direct import Direct, both, each_billed_once, posix
from standin import Error
from studies import provider, texts

pytestmark = posix


@pytest.fixture(autouse=True)
def _no_endless_wait():
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("The run never ends."))
    signal.alarm(60)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


def live_study(folder, server, rows):
    return Direct(folder, texts(rows), providers={"own": provider(server, max_concurrency=4)})


def batch_study(folder, server, kind, rows, per_batch=100, **sections):
    settings = provider(server, kind, max_requests_per_batch=per_batch, poll_seconds=0.01)
    study = Direct(folder, texts(rows), providers={"full": settings}, **sections)
    study.approve()
    return study


@pytest.mark.parametrize("status", [502, 503, 529])
def test_an_overloaded_provider_fails_no_row_however_unlucky(tmp_path, server, status):
    server.answer = lambda call: Error(status) if "number 3." in call.user else None
    study = live_study(tmp_path, server, 20)
    assert "1 of 20 answers are pending" in study.build()
    server.answer = None
    study.finish()
    assert set(study.statuses("own").values()) == {"ok"} and each_billed_once(server, 20)


def test_a_server_that_wavers_and_then_dies_near_the_end_fails_no_row(tmp_path, server):
    server.drop("live", skip=2, times=3)
    server.drop("live", skip=19, times=math.inf)
    study = live_study(tmp_path, server, 20)
    assert "4 of 20 answers are pending" in study.build()


def test_a_row_that_always_times_out_is_named(tmp_path, server):
    def answer(call):
        return Error(504) if call.user == server.calls[0].user else None

    server.answer = answer
    study = live_study(tmp_path, server, 20)
    study.finish()
    assert Counter(study.statuses("own").values()) == {"ok": 19, "rejected": 1}


def test_an_earlier_outage_is_no_evidence_against_a_row(tmp_path, server):
    study = live_study(tmp_path, server, 3)
    study.finish()
    study.write_rows(texts(4))
    for status in (503, 500):
        server.answer = lambda call, status=status: Error(status)
        assert "1 of 4 answers are pending" in study.build()


@pytest.mark.parametrize("bad_rows", [6, 25])
def test_bad_rows_that_a_stop_left_unjudged_are_judged_later(tmp_path, server, bad_rows):
    bad = set()

    def answer(call):
        if len(bad) < bad_rows and len(server.calls) % 3 == 0:
            bad.add(call.user)
        return Error(400) if call.user in bad else None

    server.answer, server.credit = answer, 60
    study = live_study(tmp_path, server, 100)
    assert "billing" in study.build()
    server.credit = None
    study.finish()
    assert Counter(study.statuses("own").values()) == {"ok": 100 - bad_rows, "rejected": bad_rows}


@pytest.mark.parametrize("execution", ["sync", "batch"])
@pytest.mark.parametrize("status", [400, 500])
def test_many_rejected_rows_are_rejected_again_after_a_retry(tmp_path, server, status, execution):
    bad = set()

    def answer(call):
        if len(bad) < 12 and len(server.calls) % 2 == 0:
            bad.add(call.user)
        return Error(status) if call.user in bad else None

    server.answer = answer
    study = batch_study(tmp_path, server, "openai", 40, runs={"full": {"execution": "sync"}})
    study.finish()
    study.configure(runs={"full": {"execution": execution}})
    assert "12 failed" in study.rubricate("retry", "full")
    study.approve()
    study.finish()
    assert Counter(study.statuses("full").values()) == {"ok": 28, "rejected": 12}


def test_a_small_batch_in_a_full_queue_does_not_set_the_size_of_all_others(tmp_path, server):
    server.queue_limit = 25
    study = batch_study(tmp_path, server, "openai", 42, per_batch=40)
    study.finish()
    assert each_billed_once(server, 42) and len(server.batches) <= 5


@both
def test_wait_false_does_not_wait_for_money_that_another_runs_batch_holds(tmp_path, server, kind):
    server.hold = True
    runs = {"first": {}, "second": {"draw": 1}}
    study = batch_study(tmp_path, server, kind, 20, runs=runs, budget={"max_usd": 0.009})
    assert "second: 19 of 20 answers are pending: 1 batch is open" in study.build(wait=False)
    server.hold = False
    study.finish()
    assert len(server.bill) == 40


def test_a_lost_batch_of_an_old_protocol_is_not_waited_for(tmp_path, server):
    server.hold = True
    study = batch_study(tmp_path, server, "openai", 20, budget={"max_usd": 0.006})
    study.build(wait=False)
    server.batches.clear()
    server.hold = False
    study.write("codebook.yaml", {"variables": {"label": {"categories": ["a", "b"]}}})
    study.approve()
    assert "over its budget" in study.build()


def test_a_batch_whose_results_the_provider_has_deleted_can_be_given_up(tmp_path, server):
    server.hold = True
    study = batch_study(tmp_path, server, "openai", 6)
    study.build(wait=False)
    server.finish()
    server.files.clear()
    server.hold = False
    assert "rubricate cancel" in study.build()
    assert "gone" in study.rubricate("cancel", "full")
    study.approve()
    study.finish()
    assert set(study.statuses("full").values()) == {"ok"}


@both
def test_a_copy_is_sent_to_the_store_that_collected_its_batch(tmp_path, server, kind):
    server.hold = True
    study = batch_study(tmp_path / "original", server, kind, 6)
    study.build(wait=False)
    copy = Direct(shutil.copytree(study.folder, tmp_path / "copy"))
    server.finish()
    study.finish()
    stop = copy.build()
    assert stop.index("store/") < stop.index("rubricate cancel")
    shutil.copytree(study.folder / "store", copy.folder / "store", dirs_exist_ok=True)
    copy.finish()
    assert copy.merged("full") == study.merged("full") and each_billed_once(server, 6)


@both
def test_an_open_batch_whose_list_of_rows_is_lost_is_not_bought_again(tmp_path, server, kind):
    server.hold = True
    study = batch_study(tmp_path, server, kind, 6)
    study.build(wait=False)
    server.hold = False
    shutil.move(tmp_path / "store/batch_rows", tmp_path / "aside")
    assert "batch_rows" in study.build()
    shutil.move(tmp_path / "aside", tmp_path / "store/batch_rows")
    study.finish()
    assert each_billed_once(server, 6)


def test_replies_that_status_collected_are_missed_when_they_vanish(tmp_path, server):
    study = batch_study(tmp_path, server, "openai", 6)
    study.build(wait=False)
    assert study.status("full")["done"] == 6
    study.finish()
    study.delete_results()
    max(study.stored("answers"), key=lambda path: path.stat().st_size).unlink()
    assert "vanished" in study.build()
    assert each_billed_once(server, 6)
