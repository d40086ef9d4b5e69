import random

import pytest
from standin import FixedWindow, SlidingWindow, TokenBucket
from standin.traffic import simulate


@pytest.mark.parametrize("kind", [TokenBucket, FixedWindow, SlidingWindow])
@pytest.mark.parametrize("seed", range(8))
def test_an_unstated_limit_is_reached_with_few_rejections(kind, seed):
    rng = random.Random(seed)
    rate, seconds = round(5 * 40 ** rng.random()), rng.randint(30, 60)
    latency, retry_after = (0.02, 2)[seed % 2], seed % 4 < 2
    trip = rng.choice([0.002, 0.01])
    took, rejected = simulate(kind(rate), rate * seconds, latency, retry_after, 1024, trip, seed)
    # The first call goes alone, and the last one has to come back.
    assert seconds / (took - 2 * latency) >= 0.95
    assert rejected < 0.05 * (rate * seconds + rejected)


def test_no_limit_costs_little():
    assert simulate(None, 4 * 512, latency=1, concurrency=512)[0] < 4 + 2
    assert simulate(None, 10_000, concurrency=64)[0] < 10_000 / 15_000


class Script:
    """Refuses as `rule(seconds since the first call, number of the call)` says."""

    def __init__(self, rule):
        self.rule, self.times = rule, []

    def refuses(self, now):
        self.times.append(now)
        return self.rule(now - self.times[0], len(self.times))


@pytest.mark.parametrize("refused", [1, 3, 500])
def test_a_single_rejection_is_obeyed_and_then_forgotten(refused):
    server = Script(lambda _, number: 7 if number == refused else 0)
    took, _ = simulate(server, 3000)
    start = server.times[refused - 1]
    assert not [time for time in server.times if start + 0.01 < time < start + 7]
    assert took < 7 + 7


@pytest.mark.parametrize("kind", [TokenBucket, SlidingWindow])
def test_a_limit_that_lifts_is_noticed(kind):
    limit = kind(20)
    took, _ = simulate(Script(lambda time, _: limit.refuses(time) if time < 10 else 0), 5000)
    assert took < 40  # 250 at the old rate


@pytest.mark.parametrize("kind", [TokenBucket, SlidingWindow])
def test_a_limit_that_drops_is_followed(kind):
    before, after = kind(100), kind(20)
    server = Script(lambda time, _: (before if time < 10 else after).refuses(time))
    took, rejected = simulate(server, 10 * 100 + 50 * 20)
    assert took < 70
    assert rejected < 0.1 * 2000


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_rejections_that_no_pace_avoids_do_not_halt_a_run(share):
    rng = random.Random(0)
    took, _ = simulate(Script(lambda *_: 0.01 * (rng.random() < share)), 3000)
    assert took < 90


def test_a_vendors_minute_long_bucket_far_away():
    took, rejected = simulate(TokenBucket(8, 480), 480 + 8 * 120, latency=2, trip=0.1)
    assert took < 120 / 0.95 + 4
    assert rejected < 0.05 * (1440 + rejected)


@pytest.mark.parametrize("seed", range(4))
def test_a_bucket_that_the_search_misjudged_costs_few_rejections(seed):
    bucket, spare = TokenBucket(100), [12]

    def rule(time, _):
        """A little extra room after the first rejection makes the bucket pass for a window."""
        if refusals and time > refusals[0] + 0.5 and spare[0]:
            spare[0] -= 1
            return 0
        if wait := bucket.refuses(time):
            refusals.append(time)
        return wait

    refusals = []
    _, rejected = simulate(Script(rule), 2000, latency=2, seed=seed)
    assert rejected < 0.05 * (2000 + rejected)
