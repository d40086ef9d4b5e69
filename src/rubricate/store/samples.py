"""`store/samples/`: each sample for human coding, with the frame that it was drawn from."""

import msgspec

from rubricate.store.splits import place_drawn
from rubricate.store.store import Store


class Stratum(msgspec.Struct):
    label: str
    probability: float
    """The chance of each of its rows that was not in a split already."""
    ids: list[str]


class Sample(msgspec.Struct):
    at: float
    sheet: str
    seed: int
    run: str | None
    stratified_by: str | None
    drawn: list[str]
    """In the order of the sheet."""
    frame: list[Stratum]
    """All rows of the input that had something to code."""


def stored_samples(store: Store) -> list[Sample]:
    return sorted(store.read("samples", Sample), key=lambda sample: sample.at)


def add_sample(store: Store, sample: Sample, holdout: str, probabilities: list[float]) -> None:
    store.add("samples", sample)
    place_drawn(store, holdout, sample.drawn, probabilities)
