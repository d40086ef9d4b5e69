"""`store/answers/FINGERPRINT/`: every reply, failed call and grant of new attempts."""

from collections.abc import Container, Iterator

import msgspec

from rubricate.store.journal import HEAD_BYTES, Reader

HASH_START = HEAD_BYTES + len(b'"rows":["')
HASH_END = HASH_START + 32


class Entry(msgspec.Struct, omit_defaults=True, gc=False):
    rows: list[str]
    """The hashes of the rows that the request held, in its order. Must stay the first field."""
    replicate: int
    draw: int
    at: float
    limit: int = 0
    """The output limit that it ran under."""
    estimate: int = 0
    """The input tokens that were expected."""
    words: int = 0
    """The words of a long prompt, by which a server's silent clipping shows."""
    batch: str | None = None
    usd: float | None = None
    fault: str | None = None
    """The kind of a call that brought no reply."""
    message: str = ""
    attempts: int = 0
    """How many of its rows' attempts a fault used up: none, unless they were to blame."""
    grant: bool = False
    """The rows' failures up to `at` no longer count."""
    body: msgspec.Raw = msgspec.Raw(b"null")
    """The reply, as received."""


decode_entry = msgspec.json.Decoder(Entry).decode


def topic(fingerprint: str) -> str:
    return f"answers/{fingerprint}"


def new_entries(
    reader: Reader, hashes: Container[str], draw: int
) -> Iterator[tuple[str, bytes, Entry]]:
    """The file, line and content of each unread entry that holds one of these rows."""
    for name, line in reader.new_lines():
        # Most lines hold one row, which can be ruled out without parsing the line.
        alone = line[HASH_END + 1 : HASH_END + 2] == b"]"
        if alone and line[HASH_START:HASH_END].decode() not in hashes:
            continue
        entry = decode_entry(line)
        if entry.draw == draw and (alone or any(row in hashes for row in entry.rows)):
            yield name, line, entry
