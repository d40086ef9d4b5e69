"""Everything that can change an answer, and the fingerprint that it yields."""

import json
from hashlib import sha256
from typing import Any, Literal

import msgspec

DEFINITION = "project_snapshot/protocol.json"
"""Where a run's folder has it."""


def digest(data: bytes) -> str:
    """128 bits of SHA-256, the hash of rows and protocols."""
    return sha256(data).hexdigest()[:32]


class Definition(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A protocol, complete in itself. Changing how it is hashed would buy every corpus again."""

    kind: str
    model: str
    identity: str
    options: dict[str, Any]
    system: str
    user: str
    """A `string.Template` in which only the rows are left to fill in."""
    schema: dict[str, Any]
    """The JSON schema of one row's answer."""
    reply: Literal["json", "label"]
    rows_per_request: int
    categories: dict[str, dict[str, str]] = {}
    """For `local`, which reads no prompt: the text of each label of each variable."""

    @property
    def fingerprint(self) -> str:
        # The order of properties is the order in which a model answers; that of options is nothing.
        options = json.dumps(self.options, sort_keys=True)
        content = msgspec.to_builtins(self) | {"options": options}
        return digest(json.dumps(content).encode())
