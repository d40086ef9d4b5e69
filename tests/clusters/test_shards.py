"""A run in several jobs asks for what it would have asked in one, and for nothing twice."""

import random
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from studies import Study, finish, kill, provider, texts, wait_until

from rubricate.dispatch.shards import share


def asked(server):
    return Counter(
        text for call in server.bill for text in re.findall(r"Text number \d+", call.user)
    )


def test_shares_hold_every_unit_once_in_whole_packs():
    draw = random.Random(1).randint
    for _ in range(500):
        units, size, count = draw(0, 200), draw(1, 12), draw(1, 30)
        plan = SimpleNamespace(
            outline=SimpleNamespace(units=units), definition=SimpleNamespace(rows_per_request=size)
        )
        shares = [share(plan, number, count) for number in range(1, count + 1)]
        assert [unit for units in shares for unit in units] == list(range(units))
        assert all(units.start % size == 0 for units in shares if units)
        assert max(map(len, shares)) - min(map(len, shares)) < 2 * size


def test_the_number_of_shards_may_change_part_way(server, tmp_path):
    sections = {
        "providers": {"node": provider(server, max_concurrency=1)},
        "protocols": {"twice": {"replicates": 2, "task": {"rows_per_request": 3}}},
    }
    study = Study(tmp_path / "sharded", texts(50), runs={"full": {"shards": 2}}, **sections)
    gate = server.block("live", skip=6, times=2)
    process = study.start()
    # With one call in flight for each shard, eight calls mean that both are at work at once.
    wait_until(lambda: server.count("live") == 8)
    kill(process)
    gate.release(abandon=True)

    study.configure(runs={"full": {"shards": 3}})
    study.snakemake()
    assert set(asked(server).values()) == {2} and len(asked(server)) == 50
    assert "Nothing to be done" in study.snakemake()

    requests = sorted(call.user for call in server.bill)
    whole = Study(tmp_path / "whole", texts(50), runs={"full": {}}, **sections)
    whole.snakemake()
    assert whole.merged("full") == study.merged("full")
    assert sorted(call.user for call in server.bill[len(requests) :]) == requests


def test_runs_beside_a_sharded_one_ask_for_nothing_twice(server, tmp_path):
    # Two names for one protocol, so that only the locks keep its runs apart.
    study = Study(
        tmp_path,
        texts(60),
        providers={"node": provider(server, max_concurrency=1)},
        protocols={"a": {}, "b": {}},
        runs={
            "full": {"protocol": "a", "shards": 2},
            "other": {"protocol": "b", "sample_size": 50, "shards": 3},
            "pilot": {"protocol": "b", "sample_size": 30, "seed": 1},
        },
    )
    server.latency = 0.1
    finish(study.start("--cores", "6"))
    assert len(server.bill) == len(asked(server)) == 60
    assert [len(study.merged(run)) for run in ("full", "other", "pilot")] == [60, 50, 30]


@pytest.mark.slow
def test_a_new_pilot_leaves_a_finished_sharded_run_alone(server, tmp_path):
    runs = {"full": {"shards": 4}}
    study = Study(tmp_path, texts(3), providers={"node": provider(server)}, runs=runs)
    study.snakemake()
    merged = study.folder / "results/runs/full/outputs/merged.csv"
    built = merged.stat().st_mtime_ns
    study.configure(runs=runs | {"pilot": {"sample_size": 2}})
    study.snakemake()
    assert merged.stat().st_mtime_ns == built and len(server.bill) == 3


def test_a_paid_run_cannot_be_split(server, tmp_path):
    providers = {"paid": provider(server, "openai")}
    study = Study(tmp_path, texts(3), providers=providers, runs={"full": {"shards": 2}})
    assert "runs.full.shards: only live calls to a free" in study.rubricate("check", status=1)
