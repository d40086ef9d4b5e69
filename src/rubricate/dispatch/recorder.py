"""Writing live replies to the store, so that even a full disk loses none."""

import os
from contextlib import suppress
from typing import Self

from rubricate.dispatch.tally import Tally
from rubricate.store.answers import Entry, topic
from rubricate.store.journal import seal
from rubricate.store.store import Store

# Set aside before the first call, and given back if the disk fills, for the calls then in flight.
BALLAST_BYTES = 4_000_000


class Recorder:
    def __init__(self, store: Store, tally: Tally) -> None:
        self.trouble: OSError | None = None
        self._tally = tally
        self._writer = store.writer(topic(tally.plan.outline.fingerprint))
        plan = tally.plan
        self._ballast = store.private(f"ballast/{plan.outline.fingerprint}-{plan.share.start}")
        try:
            self._ballast.write_bytes(os.urandom(BALLAST_BYTES))
        except OSError:
            self.__exit__()
            raise

    def write(self, entry: Entry) -> None:
        line = seal(entry)
        try:
            offset = self._writer.write(line)
        except OSError as error:
            self._make_room(error)
            with suppress(OSError):
                self._writer.close()
            self._writer.start_new_file()
            offset = self._writer.write(line)
        self._tally.places[self._writer.path.name].append(offset)

    def sync(self) -> None:
        try:
            with suppress(ValueError):  # The file was full, and has just been synced and closed.
                self._writer.sync()
        except OSError as error:  # A network file system reports a full disk only now.
            self._make_room(error)

    def _make_room(self, error: OSError) -> None:
        self.trouble = error
        self._ballast.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ballast.unlink(missing_ok=True)
        self._writer.close()
        self._tally.reader.seen |= self._writer.written
