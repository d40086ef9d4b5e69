"""`store/splits/`: the split that each gold row was first given, and keeps."""

import heapq
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import msgspec
import numpy as np

from rubricate.errors import MOST_LISTED, StudyError, listed
from rubricate.store.store import Store
from rubricate.study.codebook import fold
from rubricate.study.gold import DRAWN, PROBABILITY, SPLIT, Gold
from rubricate.study.gold_tables import read_gold
from rubricate.study.measuring import GoldSection
from rubricate.study.model import Run, Study
from rubricate.study.rows import Rows
from rubricate.study.tables import as_text


class Placement(msgspec.Struct, omit_defaults=True):
    split: str
    is_holdout: bool
    at: float
    ids: list[str]
    probabilities: list[float] = []
    """Only for drawn rows: each one's chance of being drawn."""


def placements(store: Store) -> list[Placement]:
    return sorted(store.read("splits", Placement), key=lambda placement: placement.at)


def stored_splits(store: Store) -> dict[str, str]:
    """Each placed id's split. After a merge of two stores, the earlier placement holds."""
    return {id_: placed.split for placed in reversed(placements(store)) for id_ in placed.ids}


def place_drawn(store: Store, holdout: str, ids: list[str], probabilities: list[float]) -> None:
    """Put a sample in the holdout. Draw it from rows that `stored_splits` does not have."""
    store.add("splits", Placement(fold(holdout), True, time.time(), ids, probabilities))


def place_new(store: Store, gold: Gold) -> None:
    """Store the split of each row that has none stored."""
    stored, now = stored_splits(store), time.time()
    new: dict[str, list[str]] = {}
    for id_, split in zip(gold.ids.to_pylist(), gold.splits, strict=True):
        if id_ not in stored:
            new.setdefault(split, []).append(id_)
    if new:
        store.add("splits", *(Placement(s, s == gold.holdout, now, ids) for s, ids in new.items()))


@dataclass
class Selector:
    """Which of the rows a run codes, be they a split of the gold set or any other choice."""

    study: Study
    rows: Rows

    @cached_property
    def gold(self) -> Gold:
        return load_gold(self.study, self.rows)

    def select(self, run: Run) -> np.ndarray:
        if not run.split:
            return self.rows.select(self.study, run)
        return self.rows.holding(rows_of_split(self.study, self.gold, run.split).ids.to_pylist())


def rows_of_split(study: Study, gold: Gold, split: str) -> Gold:
    part = gold.of_split(split)
    if not len(part):
        location = ("validation",) if fold(split) == gold.holdout else ("tuning", "split")
        message = f'no gold row is in "{split}". The splits are: {listed(sorted({*gold.splits}))}.'
        raise StudyError(study.document.problem(location, message))
    return part


def load_gold(study: Study, rows: Rows) -> Gold:
    """The gold set, each row with its stored split or the one that it will be given."""
    gold, placed = read_gold(study, rows), placements(Store(study.root))
    assert study.config.gold
    _refuse_other_holdout(study, gold, placed)
    ids = gold.ids.to_pylist()
    stored: dict[str, tuple[str, float]] = {}
    for placement in reversed(placed):
        chances = placement.probabilities or [np.nan] * len(placement.ids)
        stored |= {i: (placement.split, p) for i, p in zip(placement.ids, chances, strict=True)}
    first = [stored.get(id_, ("", np.nan)) for id_ in ids]
    splits = np.array([split for split, _ in first], object)
    chances_drawn = np.array([chance for _, chance in first])
    drawn = ~np.isnan(chances_drawn)
    _refuse_moves(study, ids, splits, gold.splits)
    splits = np.where(splits == "", gold.splits, splits)
    if (splits == "").any():
        splits[~drawn] = _completed(study, study.config.gold, gold.where(~drawn), splits[~drawn])
    gold = gold.with_column(PROBABILITY, np.where(drawn, chances_drawn, gold.probabilities))
    return gold.with_column(SPLIT, splits).with_column(DRAWN, drawn)


def _refuse_other_holdout(study: Study, gold: Gold, placed: list[Placement]) -> None:
    for placement in placed:
        if placement.is_holdout != (placement.split == gold.holdout):
            message = (
                f'the store has "{placement.split}" as the holdout, and it stays so. Name it here.'
                if placement.is_holdout
                else f'"{gold.holdout}" has been open to tuning, so it cannot become the holdout.'
            )
            raise StudyError(study.document.problem(("gold", "holdout"), message))


def _refuse_moves(study: Study, ids: list[str], stored: np.ndarray, given: np.ndarray) -> None:
    moved = np.flatnonzero((stored != "") & (given != "") & (stored != given))
    if len(moved):
        moves = [f'"{ids[at]}" from {stored[at]} to {given[at]}' for at in moved[:MOST_LISTED]]
        message = (
            f"a row keeps its first split, but this column moves {listed(moves, len(moved))}. "
            "Put the stored splits back."
        )
        raise StudyError(study.document.problem(("gold", "split_column"), message))


def _completed(study: Study, settings: GoldSection, gold: Gold, splits: np.ndarray) -> np.ndarray:
    """`splits`, with one for each row that has none."""
    ids = gold.ids.to_pylist()
    if settings.split_column:
        lacking = listed([ids[row] for row in np.flatnonzero(splits == "")])
        message = f"no table gives a split for {lacking}. Add the column to their table."
        raise StudyError(study.document.problem(("gold", "split_column"), message))
    shares = {fold(name): share for name, share in settings.split.items()}
    shown = {id_ for protocol in study.protocols.values() for id_ in protocol.examples}
    open_split = next((name for name in shares if name != gold.holdout), "")
    splits = np.where((splits == "") & np.array([id_ in shown for id_ in ids]), open_split, splits)

    strata = [""] * len(ids)
    for name, field in gold.fields.items():
        if settings.stratify and field.level in ("nominal", "ordinal", "boolean"):
            strata = as_text(gold.labels(name)).fill_null("").to_pylist()
            break
    seed = study.config.evaluation.random_seed if settings.seed is None else settings.seed
    # Not the hash that samples go by, or a pilot would lie within one split.
    lots = [sha256(f"split:{seed}:{id_}".encode()).digest() for id_ in ids]
    return np.array(allocate(splits.tolist(), strata, lots, shares), object)


def allocate(
    splits: list[str], strata: Sequence[str], lots: Sequence[Any], shares: dict[str, float]
) -> list[str]:
    """Fill in the empty `splits`, taking the rows of each stratum in the order of their lots.

    The split that is furthest below its share of a stratum takes the next row, while it has room
    in the whole. That is the method of largest remainders, within strata and overall at once.
    """
    waiting: dict[str, list[int]] = {}
    for row in sorted(range(len(splits)), key=lots.__getitem__):
        if not splits[row]:
            waiting.setdefault(strata[row], []).append(row)
    placed, room = Counter(splits), Counter[str]()
    for _ in range(placed[""]):
        excess = {s: round(placed[s] + room[s] - p * len(splits), 9) for s, p in shares.items()}
        room[min(excess, key=excess.__getitem__)] += 1

    sizes, held = Counter(strata), Counter(zip(strata, splits, strict=True))
    queue = [
        (round(held[stratum, split] - share * sizes[stratum], 9), position, turn, stratum, split)
        for turn, stratum in enumerate(waiting)
        for position, (split, share) in enumerate(shares.items())
    ]
    heapq.heapify(queue)
    splits = list(splits)
    while queue:
        over, position, turn, stratum, split = heapq.heappop(queue)
        if waiting[stratum] and room[split]:
            splits[waiting[stratum].pop()] = split
            room[split] -= 1
            heapq.heappush(queue, (round(over + 1, 9), position, turn, stratum, split))
    return splits
