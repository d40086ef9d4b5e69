"""What tokens cost."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import msgspec

from rubricate.providers.base import Usage
from rubricate.study.provider import Execution, Provider

KEYS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
VENDOR_CACHE_FACTORS = (0.1, 1.25)


class Tier(msgspec.Struct, frozen=True):
    """The rates for all tokens of a request whose input is longer than `above` tokens."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float


class Prices(msgspec.Struct, frozen=True):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    tiers: tuple[Tier, ...] = ()
    """In ascending order."""
    source: str = "config"
    date: str | None = None
    """The day for which `source` gave these rates."""

    @property
    def free(self) -> bool:
        return not (self.input or self.output or self.cache_read or self.cache_write or self.tiers)

    def cost(self, usage: Usage) -> float | None:
        """The bill for one reply, or None if it depends on a count that is unknown."""
        if usage.input is None or usage.output is None:
            return 0.0 if self.free else None
        rates = self._rates(usage.input)
        read = min(usage.cache_read, usage.input)
        written = min(usage.cache_write, usage.input - read)
        return (
            (usage.input - read - written) * rates.input
            + read * rates.cache_read
            + written * rates.cache_write
            + usage.output * rates.output
        ) / 1e6

    def worst(self, input_tokens: int, output_tokens: int) -> float:
        """The most that one request of up to these sizes can cost."""
        rates = self._rates(input_tokens)
        dearest = max(rates.input, rates.cache_read, rates.cache_write)
        return (input_tokens * dearest + output_tokens * rates.output) / 1e6

    def _rates(self, input_tokens: int) -> "Prices | Tier":
        for tier in reversed(self.tiers):
            if input_tokens > tier.above:
                return tier
        return self


def prices_for(
    provider: Provider, execution: Execution, options: dict[str, Any] | None = None
) -> Prices | None:
    """None if unknown. Pass a protocol's `options`, since a service tier changes the price."""
    configured = provider.prices(execution)
    if configured is None:
        if provider.is_free(execution):
            return Prices(0, 0, 0, 0, source="free")
        options = provider.options if options is None else options
        return _published(provider, execution, options) if provider.has_batches else None
    sent, received = configured
    read, write = 1.0, 1.0
    if provider.has_batches and sent:
        # The config has no keys for cached tokens, so they keep their ratio to other input.
        read, write = VENDOR_CACHE_FACTORS
        if (known := _published(provider, "sync", {})) and known.input:
            read, write = known.cache_read / known.input, known.cache_write / known.input
    return Prices(sent, received, sent * read, sent * write)


def _published(provider: Provider, execution: Execution, options: dict[str, Any]) -> Prices | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, model = get_snapshot().find_provider_model(provider.model, None, provider.kind, None)
    except LookupError:
        return None
    now = datetime.now(UTC)
    context = {"processing": "batch"} if execution == "batch" else {}
    if options.get("service_tier") in ("priority", "fast", "flex", "scale") and not context:
        context["service_tier"] = options["service_tier"]
    if options.get("speed") == "fast":
        context["speed"] = "fast"
    listed = model.get_prices(now, context)
    # For a context that it does not know, the library gives the ordinary price.
    if context and listed == model.get_prices(now):
        return None
    sent, received, read, write = (getattr(listed, key) for key in KEYS)
    if sent is None or received is None:
        return None
    rates = [sent, received, sent if read is None else read, sent if write is None else write]
    starts = sorted({tier.start for rate in rates for tier in getattr(rate, "tiers", ())})
    tiers = tuple(Tier(start, *(_rate(rate, start + 1) for rate in rates)) for start in starts)
    sent, received, read, write = (_rate(rate, 0) for rate in rates)
    source = f"genai-prices {version('genai-prices')}"
    return Prices(sent, received, read, write, tiers, source, now.date().isoformat())


def _rate(price: Any, input_tokens: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if input_tokens > tier.start]
    return float(reached[-1] if reached else getattr(price, "base", price))
