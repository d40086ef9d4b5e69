"""`store/protocols/`: every version of a protocol that was ever asked."""

import time

import msgspec

from rubricate.protocol.definition import Definition
from rubricate.store.store import Store
from rubricate.study.schema import AnswerField


class Version(msgspec.Struct):
    fingerprint: str
    name: str
    at: float
    definition: Definition
    fields: list[AnswerField]


def versions(store: Store) -> list[Version]:
    return sorted(store.read("protocols", Version), key=lambda version: version.at)


def register(store: Store, name: str, definition: Definition, fields: list[AnswerField]) -> None:
    fingerprint = definition.fingerprint
    if not any((known.fingerprint, known.name) == (fingerprint, name) for known in versions(store)):
        store.add("protocols", Version(fingerprint, name, time.time(), definition, fields))


def identity_notice(store: Store, definition: Definition) -> str | None:
    """A warning, if this protocol is new only because its server or source file is."""
    stored = versions(store)
    if any(version.fingerprint == definition.fingerprint for version in stored):
        return None
    for version in reversed(stored):
        moved = msgspec.structs.replace(version.definition, identity=definition.identity)
        if moved.fingerprint == definition.fingerprint:
            old = version.definition.identity
            is_vendor = not old and definition.kind != "openai_compatible"
            remedy = "remove base_url" if is_vendor else f'set `identity: "{old}"` on the provider'
            owner = "the vendor" if is_vendor else old or "a server that rubricate started"
            return (
                f"The store holds this protocol under another identity ({owner}), so "
                f"its rows will be asked again. If it is the same model, {remedy} to reuse them."
            )
    return None
