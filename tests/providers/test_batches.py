import time
import tracemalloc

import pytest
from standin import Error
from standin.wires import make_request, make_wire

from rubricate.providers.base import Fault, Undecided

both = pytest.mark.parametrize("kind", ["openai", "anthropic"])


class Job:
    def __init__(self, kind, server, folder, token="tok", size=10, **settings):
        self.wire = make_wire(kind, server.url, **settings)
        self.api, self.token, self.size = self.wire.batches(), token, size
        self.path = folder / f"{token}.jsonl"
        lines = [self.wire.line(make_request(f"row {n}"), f"{token}-{n}") for n in range(size)]
        self.path.write_bytes(b"\n".join(lines) + b"\n")

    def start(self):
        self.batch = self.api.create(self.path, self.api.upload(self.path, self.token), self.token)
        return self

    def find(self, known=()):
        return self.api.find(self.token, time.time(), self.size, set(known))

    def outcomes(self):
        self.batch = self.api.look(self.batch.id)
        assert self.batch.ended
        return {
            int(name.rpartition("-")[2]): got.kind
            if isinstance(got, Fault)
            else self.wire.read(got).text
            for name, got in self.api.results(self.batch)
        }


@both
def test_a_batch_is_answered_by_id_and_then_deleted(kind, server, tmp_path):
    server.answer = lambda call: f"{call.user}\u2028\x85é"
    server.page_size = 1
    job = Job(kind, server, tmp_path).start()
    job.api.upload(job.path, job.token)  # as after an upload whose reply was lost
    other = job.api.upload(job.path, "another")
    assert not job.batch.ended
    assert job.batch.kept_until > time.time() + 28 * 86400
    assert job.outcomes() == {n: f"row {n}\u2028\x85é" for n in range(10)}
    assert [call.mode for call in server.bill] == ["batch"] * 10
    for _ in range(2):
        job.api.delete(job.batch, job.token)
    assert list(server.files) == ([other] if kind == "openai" else [])
    assert server.batches[job.batch.id].deleted == (kind == "anthropic")


@both
def test_errors_and_expiry_are_told_apart(kind, server, tmp_path):
    errors = {"row 0": Error(500), "row 1": Error(429), "row 2": Error(400), "row 3": Error(0)}
    server.answer = lambda call: errors.get(call.user, "fine")
    server.omit = lambda call: call.user == "row 4"
    server.hold, server.credit = True, 2
    job = Job(kind, server, tmp_path).start()
    assert not job.api.look(job.batch.id).ended
    server.finish(done=8)
    expected = {0: "server", 1: "rate_limit", 2: "doubtful", 3: "server", 5: "fine"}
    assert job.outcomes() == expected | {6: "billing", 7: "billing", 8: "unsent", 9: "unsent"}


@both
def test_cancelling_keeps_what_finished_and_can_be_repeated(kind, server, tmp_path):
    server.hold, server.done_on_cancel, server.answer = True, 3, lambda call: "fine"
    job = Job(kind, server, tmp_path).start()
    assert not job.api.cancel(job.batch.id).ended
    assert job.outcomes() == {n: "fine" if n < 3 else "unsent" for n in range(10)}
    assert job.api.cancel(job.batch.id).ended


@both
@pytest.mark.parametrize("loss", ["drop", "cut", "500", "timeout"])
def test_a_create_whose_reply_is_lost_is_found_and_never_repeated(kind, loss, server, tmp_path):
    server.page_size, server.skew = 1, -3600
    if loss == "500":
        server.fail("create", 500, when="after")
    else:
        getattr(server, "block" if loss == "timeout" else loss)("create", when="after")
    job = Job(kind, server, tmp_path, timeout_seconds=1 if loss == "timeout" else 60)
    with pytest.raises(Fault) as caught:
        job.start()
    assert caught.value.may_have_run
    (ours,) = server.batches
    for token in ("a", "b"):
        Job(kind, server, tmp_path, token).start()
    assert job.find().id == ours
    assert job.find(known=[ours]) is None


@both
def test_a_refused_create_has_not_run(kind, server, tmp_path):
    server.credit = 0
    with pytest.raises(Fault) as caught:
        Job(kind, server, tmp_path).start()
    assert (caught.value.kind, caught.value.may_have_run) == ("billing", False)


def test_a_running_look_alike_is_neither_adopted_nor_ruled_out(server, tmp_path):
    server.hold = True
    Job("anthropic", server, tmp_path, "other-size", size=3).start()
    job = Job("anthropic", server, tmp_path)
    assert job.find() is None
    Job("anthropic", server, tmp_path, "theirs").start()
    with pytest.raises(Undecided):
        job.find()
    server.finish()
    assert job.find() is None


def test_a_full_queue_is_named(server, tmp_path):
    server.queue_limit = 5
    job = Job("openai", server, tmp_path).start()
    assert job.outcomes() == {}
    assert job.batch.failure.kind == "queue_full"
    assert "Enqueued token limit" in job.batch.failure.message
    with pytest.raises(Fault) as caught:
        Job("anthropic", server, tmp_path).start()
    assert caught.value.kind == "queue_full"


@both
def test_a_cut_download_raises(kind, server, tmp_path):
    job = Job(kind, server, tmp_path).start()
    server.cut("download")
    with pytest.raises(Fault):
        job.outcomes()
    assert len(job.outcomes()) == 10


@both
def test_the_sdks_follow_no_redirect_and_leak_no_key(kind, server, tmp_path):
    job = Job(kind, server, tmp_path).start()
    server.fail("look", Error(307, headers={"Location": f"{server.url}/batches"}))
    with pytest.raises(Fault, match="redirected"):
        job.outcomes()
    assert server.count("list") == 0
    server.key = "another"
    with pytest.raises(Fault, match="401") as caught:
        job.outcomes()
    assert "secret" not in str(caught.value)


def test_a_batch_may_set_a_temperature(server, tmp_path):
    server.answer = lambda call: "fine"
    job = Job(
        "anthropic", server, tmp_path, size=1, model="claude-haiku-4-5", options={"temperature": 0}
    )
    assert job.start().outcomes() == {0: "fine"}


@both
def test_results_stream(kind, server, tmp_path):
    job = Job(kind, server, tmp_path, size=200).start()
    server.answer = lambda call: "fine"
    job.outcomes()
    if kind == "openai":
        server.files[job.batch.files[0]]["content"] *= 100
    else:
        server.batches[job.batch.id].results *= 100
    tracemalloc.start()
    in_use = [
        tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(False, "*/asyncio/*")])
        for n, _ in enumerate(job.api.results(job.batch))
        if n == 19_000
    ]
    tracemalloc.stop()
    assert sum(trace.size for trace in in_use[0].traces) < 2_000_000  # of 8 MB or more
