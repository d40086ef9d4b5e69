"""`store/money/`: what was reserved and spent. What a kill leaves reserved counts as spent."""

import msgspec

from rubricate.store.journal import Reader
from rubricate.store.store import Store


class Charge(msgspec.Struct):
    """The standing of one account: a batch, or one command's live calls for one run."""

    account: str
    revision: int
    usd: float
    settled: bool
    run: str
    approval: str
    at: float


class Accounts:
    def __init__(self, store: Store) -> None:
        self._reader = Reader(store.path / "money")
        self._latest: dict[str, Charge] = {}

    def charges(self) -> list[Charge]:
        """The latest record of each account."""
        for charge in self._reader.new_records(Charge):
            known = self._latest.get(charge.account)
            if known is None or charge.revision > known.revision:
                self._latest[charge.account] = charge
        return list(self._latest.values())
