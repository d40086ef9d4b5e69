"""`store/locks/` and `store/looks/`: what may see the holdout, and every time that one did."""

import time

import msgspec

from rubricate.store.store import Store


class Lock(msgspec.Struct):
    name: str
    seal: str
    """The protocol's fingerprint, and its replicates if it has several."""
    at: float


class Score(msgspec.Struct):
    n: int
    accuracy: float


class Look(msgspec.Struct):
    name: str
    label: str
    seal: str
    split: str
    answers: str
    gold: str
    """Like `answers`, a hash of the ids and labels that were scored."""
    scores: dict[str, Score]
    at: float = 0

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.seal, self.answers, self.gold


def is_edited(store: Store, name: str, seal: str) -> bool:
    """Whether this name was locked, but never in the form that it has now."""
    locks = store.read("locks", Lock)
    return any(lock.name == name for lock in locks) and all(lock.seal != seal for lock in locks)


def lock(store: Store, name: str, seal: str) -> bool:
    """Lock this form of a protocol. Returns whether it is new."""
    if any((known.name, known.seal) == (name, seal) for known in store.read("locks", Lock)):
        return False
    store.add("locks", Lock(name, seal, time.time()))
    return True


def looks(store: Store) -> list[Look]:
    """Every look in order. One that two merged stores both took counts once."""
    first: dict[tuple[str, str, str], Look] = {}
    for look in sorted(store.read("looks", Look), key=lambda look: look.at):
        first.setdefault(look.identity, look)
    return list(first.values())


def record_look(store: Store, look: Look) -> int:
    """Store a look, unless it has been taken before. Returns its number, from 1."""
    if look.identity not in [known.identity for known in looks(store)]:
        store.add("looks", msgspec.structs.replace(look, at=time.time()))
    return [known.identity for known in looks(store)].index(look.identity) + 1
