"""One call to a model, before any provider's wire format."""

from pathlib import Path
from typing import Any

import msgspec


class Attachment(msgspec.Struct, frozen=True):
    path: Path
    media_type: str
    sha256: str
    size: int
    tokens: int
    """The estimated cost of the file."""


class Request(msgspec.Struct, gc=False):
    """What a `python` provider's function receives, too."""

    system: str
    user: str
    schema: dict[str, Any] | None
    """The JSON schema of the whole reply, or None if a bare label is asked for. Requests with
    equally many rows share one object."""
    records: list[dict[str, Any]]
    """`record_id`, a short alias, and the sent fields of each row."""
    replicate: int
    options: dict[str, Any]
    max_output_tokens: int
    attachment: Attachment | None = None
