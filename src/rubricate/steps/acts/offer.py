"""What is left to buy for some runs, and approving it."""

import re
import secrets
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rubricate.dispatch import approvals
from rubricate.dispatch.asker import Asker
from rubricate.dispatch.plan import Plan
from rubricate.dispatch.quote import Quote, quote, unknown_price
from rubricate.dispatch.submit import IN_PARTS
from rubricate.errors import Problems, StudyError, dollars
from rubricate.reports.review import describe_prices
from rubricate.steps.freshness import finished_summary
from rubricate.store.money import Accounts
from rubricate.store.protocols import identity_notice
from rubricate.store.store import Store
from rubricate.study.model import Run, Study

EVERY_SEGMENT = range(10**9)


def parse_segments(text: str | None) -> range:
    """`0:2` is segments 0 and 1, `2:` is all from the third on, and `3` is one segment."""
    if text is None:
        return EVERY_SEGMENT
    match = re.fullmatch(r"(\d*):(\d*|-1)|(\d+)", text.strip())
    if not match:
        raise StudyError(f'--segments "{text}" is not a range. Write 0:2 for the first two.')
    start, stop, single = match.groups()
    if single:
        return range(int(single), int(single) + 1)
    return range(int(start or 0), EVERY_SEGMENT.stop if stop in ("", "-1") else int(stop))


@dataclass
class Item:
    asker: Asker
    covered: np.ndarray
    """The keys that an approval would cover."""
    to_buy: np.ndarray
    """Those that no earlier item, open batch or stored answer accounts for."""

    @cached_property
    def cost(self) -> Quote:
        return self._quote(self.to_buy)

    def _quote(self, keys: np.ndarray) -> Quote:
        return quote(self.asker.plan, keys, self.asker.prices, self.asker.tally.measured)

    @property
    def is_paid(self) -> bool:
        return not (self.asker.prices and self.asker.prices.free) and bool(self.covered.any())

    @property
    def ceiling(self) -> float:
        """The worst case, with every retry and, before batches, a dearer live request."""
        asker = self.asker
        once = quote(asker.plan, self.covered, asker.prices) if not self.cost.answers else self.cost
        probe = 2 / max(1, once.requests) if asker.run.execution == "batch" else 0
        return (once.maximum_usd or 0) * (asker.plan.outline.max_attempts + probe)

    def goes_in_parts(self, usd: float) -> bool:
        """Whether a segment's turn will come with money for only some of its requests."""
        plan = self.asker.plan
        if self.asker.run.execution != "batch" or usd >= (self.cost.maximum_usd or 0):
            return False
        for number in range(len(plan.outline.segments)):
            cost = self._quote(self.to_buy & plan.in_segments([number]))
            if cost.maximum_usd and cost.maximum_usd / cost.requests <= usd < cost.maximum_usd:
                return True
            usd -= cost.expected_usd or 0
        return False

    def lines(self) -> list[str]:
        asker, cost = self.asker, self.cost
        outline, run = asker.plan.outline, asker.run
        lines = [
            f"{run.name}: {run.selection}, {asker.plan.definition.model or run.protocol.name}, "
            f"{run.execution}, {len(outline.segments)} segment(s)",
            f"  {asker.tally.answered.count(True):,} of {outline.keys:,} answers are in the store; "
            f"{cost.answers:,} are left to ask for, in {cost.requests:,} requests",
        ]
        if cost.answers:
            basis = f"the tokens of {cost.measured_rows:,} stored answers"
            lines += [
                f"  Tokens: about {cost.input_tokens:,} in and {cost.output_tokens:,} out, from "
                + (basis if cost.measured_rows else "a rough guess that a pilot would sharpen"),
                f"  Prices: {describe_prices(run, asker.prices)}",
            ]
            if self.is_paid and asker.prices:
                lines.append(
                    f"  Expected cost: {dollars(cost.expected_usd)}; maximum "
                    f"{dollars(cost.maximum_usd)} if each request is sent once"
                )
            if notice := identity_notice(asker.store, asker.plan.definition):
                lines.append(f"  {notice}")
        return lines


class Offer:
    def __init__(
        self, study: Study, runs: list[Run], plans: dict[str, Plan], segments: range = EVERY_SEGMENT
    ) -> None:
        self.study, self.store = study, Store(study.root)
        self.items: list[Item] = []
        self.finished = [run.name for run in runs if finished_summary(study, run)]
        # Runs that share answers are priced once, in the dearer mode.
        for run in sorted(runs, key=lambda r: (r.execution != "sync", plans[r.name].outline.keys)):
            if run.name not in self.finished:
                self.items.append(self._item(Asker(study, run, plans[run.name]), segments))
        counts = [len(plans[run.name].outline.segments) for run in runs]
        if (
            segments is not EVERY_SEGMENT
            and not range(max(counts, default=0))[segments.start : segments.stop]
        ):
            raise StudyError(
                f"--segments names none of the {max(counts, default=0)} segment(s). They are "
                "numbered from 0, and a range leaves out its end: 0:2 is the first two."
            )

    def _item(self, asker: Asker, segments: range) -> Item:
        plan, to_ask = asker.plan, asker.survey()
        chosen = plan.in_segments(range(len(plan.outline.segments))[segments.start : segments.stop])
        covered = (chosen | approvals.standing(self.store, plan)[1]) & asker.tally.pending()
        to_buy = to_ask & covered
        for earlier in self.items:
            other = earlier.asker.plan
            if (other.outline.fingerprint, other.outline.draw) == (
                plan.outline.fingerprint,
                plan.outline.draw,
            ):
                to_buy &= ~plan.holding(other.rows_by_replicate(earlier.covered))
        return Item(asker, covered, to_buy)

    def lines(self) -> list[str]:
        done = [f"{name}: finished, with nothing left to ask for" for name in self.finished]
        return done + [line for item in self.items for line in item.lines()]

    @property
    def paid(self) -> list[Item]:
        return [item for item in self.items if item.is_paid]

    @property
    def expected_usd(self) -> float:
        return sum(item.cost.expected_usd or 0 for item in self.paid)

    @property
    def ceiling(self) -> float:
        return sum(item.ceiling for item in self.paid)

    def refuse_unknown_prices(self) -> None:
        unpriced = (item.asker.run for item in self.paid if item.asker.prices is None)
        Problems(f"{run.name}: {unknown_price(run)}" for run in unpriced).raise_any()

    def terms(self, max_usd: float | None) -> list[str]:
        usd = self.ceiling if max_usd is None else max_usd
        attempts = max(item.asker.plan.outline.max_attempts for item in self.paid)
        lines = [
            f"Expected in all: {dollars(self.expected_usd)}. The approval allows at most "
            f"{dollars(usd)}. Retries are paid from that sum, also if you raise task.max_attempts "
            f"(now {attempts}) or run rubricate retry."
        ]
        if (cap := self.study.config.budget.cap) is not None:
            left = max(0, cap - sum(charge.usd for charge in Accounts(self.store).charges()))
            lines.append(f"{dollars(left)} is left of the study's budget of {dollars(cap)}.")
            usd = min(usd, left)
        if usd < self.expected_usd:
            lines.append(
                f"Expect a stop at {dollars(usd)} if the estimate holds. The run can be resumed."
            )
        for item in self.paid:
            if item.goes_in_parts(usd):
                lines.append(
                    f"{item.asker.run.name}: {IN_PARTS} To go all at once, the run needs more "
                    f"than {dollars(item.cost.maximum_usd)}."
                )
            usd -= item.cost.expected_usd or 0
        return lines

    def approve(self, max_usd: float | None = None) -> None:
        self.refuse_unknown_prices()
        approval_id, usd = secrets.token_hex(8), self.ceiling if max_usd is None else max_usd
        for item in self.paid:
            approvals.give(self.store, item.asker.plan, item.covered, approval_id, usd)
