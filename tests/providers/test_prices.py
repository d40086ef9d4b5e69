import msgspec
import pytest

from rubricate.providers.base import Usage
from rubricate.providers.prices import Prices, prices_for
from rubricate.study.provider import Provider

# The vendor's list: 1 in, 5 out, 0.10 to read the cache, 1.25 to write it; half in a batch.
HAIKU = Provider(kind="anthropic", model="claude-haiku-4-5")
LUNA = Provider(kind="openai", model="gpt-6-luna")


def test_each_kind_of_token_is_priced_once():
    usage = Usage(input=6_000_000, output=1_000_000, cache_read=2_000_000, cache_write=1_000_000)
    live, batch = prices_for(HAIKU, "sync"), prices_for(HAIKU, "batch")
    assert live.cost(usage) == pytest.approx(3 + 0.2 + 1.25 + 5)
    assert batch.cost(usage) == pytest.approx(9.45 / 2)
    assert live.worst(1_000_000, 1_000_000) == pytest.approx(1.25 + 5)
    assert live.cost(Usage(input=5)) is None


def test_long_prompts_and_service_tiers_cost_more():
    prices = msgspec.json.decode(msgspec.json.encode(prices_for(LUNA, "sync")), type=Prices)
    assert prices.cost(Usage(272_000, 1000)) == pytest.approx(0.0272 + 0.0005)
    assert prices.cost(Usage(300_000, 1000)) == pytest.approx(0.06 + 0.00075)
    assert prices_for(LUNA, "sync", {"service_tier": "priority"}).input == 0.2


def test_an_unknown_price_is_not_zero_and_a_live_price_is_no_batch_price():
    assert prices_for(Provider(kind="openai", model="no-such-model"), "sync") is None
    old = Provider(kind="anthropic", model="claude-2")
    assert prices_for(old, "sync")
    assert prices_for(old, "batch") is None
    server = Provider(kind="openai_compatible", model="gpt-6-luna", base_url="http://localhost")
    assert prices_for(server, "sync") is None
    assert prices_for(Provider(kind="local"), "sync").free


def test_configured_prices_win_for_their_own_execution():
    own = HAIKU.model_copy(
        update={"sync_input_price_per_million": 10, "sync_output_price_per_million": 0}
    )
    assert prices_for(own, "sync").cost(Usage(2_000_000, 9, cache_read=1_000_000)) == pytest.approx(
        11
    )
    assert prices_for(own, "batch").input == 0.5
