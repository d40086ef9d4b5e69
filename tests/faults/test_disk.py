"""A full disk, a read-only folder or a kill at any write, and two commands at once."""

import errno
import os
import shutil
import subprocess
from contextlib import chdir, suppress

import pytest
from faults.direct import (
    DONE,
    KILLED,
    PRICES,
    STOPPED,
    Direct,
    dollars_billed,
    each_billed_once,
    ending,
    kill_at,
    posix,
    times_billed,
)
from standin import StandIn
from studies import Study, finish, provider, texts

from rubricate.steps import prepare
from rubricate.steps.job import Job
from rubricate.study.load import load_study

pytestmark = posix

ROWS = 4
slow = pytest.mark.slow


def approved_study(folder, server, execution, kind="openai", rows=ROWS):
    settings = provider(server, kind, max_concurrency=2, poll_seconds=0.01, **PRICES)
    runs = {"full": {"execution": execution}}
    study = Direct(folder, texts(rows), providers={"own": settings}, runs=runs)
    study.approve()
    return study


def failing(code, first, times):
    def before_write(number):
        if first <= number < first + times:
            raise OSError(code, os.strerror(code))

    return before_write


# What happens from the n-th write on, and how many live replies that may cost.
MISHAPS = {
    "one write fails": (lambda n: failing(errno.ENOSPC, n, 1), 0),
    "all writes fail": (lambda n: failing(errno.EROFS, n, 10**6), 2),
    "kill": (kill_at, 2),
}


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize(
    ("execution", "kind", "stride"),
    [
        ("batch", "openai", 23),
        pytest.param("sync", "openai", 2, marks=slow),
        pytest.param("batch", "openai", 3, marks=slow),
        pytest.param("batch", "anthropic", 7, marks=slow),
    ],
)
def test_at_any_write(tmp_path, mishap, execution, kind, stride):
    at, in_flight = MISHAPS[mishap]
    for moment in range(stride - 1, 10**3, stride):
        with StandIn() as server:
            study = approved_study(tmp_path / str(moment), server, execution, kind)
            status = ending(study.build_apart(at(moment)))
            assert status in (DONE, STOPPED, KILLED), moment
            if study.build():  # What a kill left reserved counts against the approval.
                study.approve()
                study.finish()
            assert list(study.statuses("full").values()) == ["ok"] * ROWS, moment
            repeats = in_flight if execution == "sync" else min(in_flight, 1)
            assert len(times_billed(server)) == ROWS >= len(server.bill) - repeats, moment
            assert len(server.batches) <= 1 and not server.files, moment
            standing = study.status("full")
            assert standing["spent_usd"] + standing["reserved_usd"] > dollars_billed(server) - 1e-9
        if status == DONE and moment > 40:
            return
    pytest.fail("The writes never end.")


def test_a_full_disk_that_shows_only_at_a_sync_loses_no_reply(tmp_path, server, monkeypatch):
    """As on a network file system."""
    server.latency = 0.3
    study = Direct(tmp_path, texts(40), providers={"own": provider(server, max_concurrency=2)})

    def fsync(_):
        if server.bill:
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    with monkeypatch.context() as patched, pytest.raises(OSError, match="quota"):
        patched.setattr(os, "fsync", fsync)
        study.build()
    assert len(server.bill) < 40
    server.latency = 0
    study.finish()
    assert each_billed_once(server, 40)


@pytest.fixture
def small_disk(tmp_path):
    def mount(options):
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path]
        return subprocess.run(command, capture_output=True).returncode == 0

    if not (shutil.which("mount") and mount("size=8m")):
        pytest.skip("Mounting a small disk needs root on Linux.")
    yield lambda options: mount(f"remount,{options}")
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@slow
def test_on_a_real_disk_that_is_read_only_and_then_fills(tmp_path, server, small_disk):
    server.answer = lambda call: '{"label": "yes"}' + " " * 30_000
    settings = provider(server, max_concurrency=8)
    study = Study(
        tmp_path, texts(200), providers={"own": settings}, task={"max_output_tokens": 10_000}
    )
    assert small_disk("ro")
    assert "Read-only" in study.rubricate("note", "own", "A note.", status=1)
    assert "200 pending" in study.rubricate("status")
    assert "Read-only" in study.snakemake(status=1)
    assert small_disk("rw")
    with suppress(OSError):
        (tmp_path / "filler").write_bytes(bytes(10**7))
    assert "No space left" in study.snakemake(status=1) and not server.seen
    (tmp_path / "filler").unlink()
    assert "No space left" in study.snakemake(status=1)
    assert 0 < len(server.bill) < 200
    assert small_disk("size=100m")
    study.snakemake()
    assert each_billed_once(server, 200) and len(study.merged("own")) == 200


@pytest.mark.parametrize("execution", ["sync", "batch"])
def test_jobs_that_race_for_the_same_rows_buy_them_once(tmp_path, server, monkeypatch, execution):
    """As when a cluster job outlives its `snakemake`, while `status` collects beside them."""
    server.latency = 0.01
    study = approved_study(tmp_path, server, execution, rows=30)
    with chdir(tmp_path):
        prepare.run(Job(load_study(), "full"))
    monkeypatch.setattr(prepare, "run", lambda job: None)
    children = [study.build_apart() for _ in range(3)]
    study.rubricate("status")
    assert [ending(child) for child in children] == [DONE] * 3
    assert each_billed_once(server, 30) and len(study.merged("full")) == 30


@slow
def test_two_snakemakes_started_together(tmp_path, server):
    server.latency = 0.2
    study = Study(tmp_path, texts(60), providers={"own": provider(server, max_concurrency=2)})
    first, second = [finish(process, None) for process in [study.start(), study.start()]]
    assert sorted([first.status, second.status]) == [0, 1]
    assert "Another snakemake" in first.output + second.output
    assert each_billed_once(server, 60) and len(study.merged("own")) == 60
