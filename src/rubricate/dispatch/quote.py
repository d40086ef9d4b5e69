"""What some keys of a run will cost."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from rubricate.dispatch.plan import HIDDEN_TOKENS, Plan
from rubricate.dispatch.tally import Measured
from rubricate.protocol.packing import BYTES_PER_TOKEN
from rubricate.providers.base import Usage
from rubricate.providers.prices import Prices
from rubricate.study.model import Run

# A guess at the output for one field of one row, until replies have been seen.
ANSWER_TOKENS = {"text": 60, "nested": 150, "multi": 20}
LABEL_TOKENS = 10


@dataclass(frozen=True)
class Quote:
    answers: int
    requests: int
    input_tokens: int
    output_tokens: int
    expected_usd: float | None
    maximum_usd: float | None
    """If every request is sent once, and uses all that it may."""
    measured_rows: int
    """How many stored answers the expectation rests on."""


def unknown_price(run: Run) -> str:
    prefix = "sync_" if run.execution == "sync" else ""
    return (
        f'the price of "{run.protocol.provider.model}" is unknown. Set '
        f"{prefix}input_price_per_million and {prefix}output_price_per_million under providers."
        f"{run.protocol.provider_name} (0 for a server of your own)."
    )


def quote(
    plan: Plan, wanted: np.ndarray, prices: Prices | None, measured: Measured | None = None
) -> Quote:
    keys, outline = np.flatnonzero(wanted), plan.outline
    if not len(keys):
        return Quote(0, 0, 0, 0, 0.0, 0.0, 0)
    starts = np.arange(len(keys))
    if plan.definition.rows_per_request > 1:
        starts = np.array([0, *accumulate(map(len, plan.packs(keys.tolist())))][:-1])
    units, requests = plan.index[keys % outline.units], len(starts)
    estimate = units["expected"].sum() + requests * outline.frame_bytes / BYTES_PER_TOKEN
    most = np.add.reduceat(units["most"], starts) + outline.frame_bytes + HIDDEN_TOKENS
    usage = _expected_usage(plan, len(keys), requests, estimate, measured or Measured())
    expected = maximum = None
    if prices:
        # Priced as an average request, since a long prompt has rates of its own.
        mean = (count / requests for count in usage)
        sent, received, read, written = mean
        average = Usage(sent, received, None, read, written)  # type: ignore[arg-type]
        expected = requests * (prices.cost(average) or 0)
        sizes, counts = np.unique(np.ceil(most), return_counts=True)
        worst = [prices.worst(int(size), outline.max_output_tokens) for size in sizes]
        maximum = float(counts @ worst)
    rows = measured.rows if measured else 0
    return Quote(len(keys), requests, round(usage[0]), round(usage[1]), expected, maximum, rows)


def _expected_usage(
    plan: Plan, answers: int, requests: int, estimate: float, seen: Measured
) -> tuple[float, float, float, float]:
    """All input, output, cache read and cache write tokens."""
    if not seen.rows or not seen.estimate:
        guess = sum(ANSWER_TOKENS.get(field.level, LABEL_TOKENS) for field in plan.outline.fields)
        return estimate, min(answers * guess, requests * plan.outline.max_output_tokens), 0, 0
    scale = estimate / seen.estimate
    cached = (seen.cache_read + seen.cache_write) * scale
    # A cache that has been read from is written a few times at the start, however long the run.
    written = min(cached, seen.cache_write) if seen.cache_read else cached
    return seen.input * scale, seen.output * answers / seen.rows, cached - written, written
