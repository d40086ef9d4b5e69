"""What `approve` says will happen is what the provider sees."""

import re

import pytest
from faults.direct import PRICES, Direct, dollars_billed, each_billed_once, times_billed
from studies import provider, texts

IN_PARTS = "several batches, one after another"


def priced_study(folder, server, rows, per_batch=100, **sections):
    settings = provider(
        server, "openai", max_requests_per_batch=per_batch, poll_seconds=0.01, **PRICES
    )
    return Direct(folder, texts(rows), providers={"full": settings}, **sections)


# A reply of 1,000 tokens costs $0.005, so 20 requests reserve over $0.10 and 5 far less.
@pytest.mark.parametrize(
    ("in_config", "per_batch", "segments"), [(True, 20, 1), (False, 20, 1), (True, 5, 4)]
)
def test_a_cap_that_splits_a_segment_is_announced(
    tmp_path, server, capsys, in_config, per_batch, segments
):
    study = priced_study(
        tmp_path, server, 20, per_batch, budget={"max_usd": 0.06 + (not in_config)}
    )
    terms = study.approve(*([] if in_config else ["--max-usd", 0.06]))
    study.finish()
    was_split = len(server.batches) > segments
    assert was_split == (per_batch == 20)
    assert terms.count(IN_PARTS) == capsys.readouterr().err.count(IN_PARTS) == was_split
    assert each_billed_once(server, 20) and dollars_billed(server) <= 0.06


def test_the_sum_that_the_warning_names_sends_one_batch(tmp_path, server):
    study = priced_study(tmp_path, server, 20)
    needed = re.search(r"needs more than \$(\d+\.\d+)", study.approve("--max-usd", 0.06))[1]
    assert IN_PARTS not in study.approve("--max-usd", float(needed) + 0.0001)
    study.finish()
    assert len(server.batches) == 1


def test_more_attempts_are_paid_from_the_approved_sum(tmp_path, server):
    server.answer = lambda call: "no answer" + " " * 3000
    study = priced_study(tmp_path, server, 1, runs={"full": {"execution": "sync"}})
    terms = study.approve("--max-usd", 0.03)
    assert "also if you raise task.max_attempts (now 3)" in terms
    study.configure(task={"max_attempts": 50})
    assert "approved" in study.build()
    assert times_billed(server).total() > 3 and dollars_billed(server) <= 0.03
