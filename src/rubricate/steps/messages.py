"""What jobs leave for the command to say at its end, wherever they ran."""

import secrets
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from rubricate.files import read_json, write_json

FOLDER = Path(".snakemake/rubricate/messages")

Kind = Literal["closing", "unfinished", "problem"]
EXIT_STATUS: dict[Kind, int] = {"problem": 1, "unfinished": 3}


class Message(msgspec.Struct):
    kind: Kind
    job: str
    lines: list[str]
    cut_short: bool = False


def job_name(rule: str, wildcards: Iterable[str]) -> str:
    step, _, group = rule.partition("_")
    return " ".join([step, *wildcards, group]).strip()


def leave(message: Message) -> None:
    name = f"{time.time_ns()}-{secrets.token_hex(4)}.json"
    write_json(FOLDER / name, msgspec.to_builtins(message))


def left() -> list[Message]:
    """In the order in which their jobs ended."""
    return [msgspec.convert(read_json(p), Message) for p in sorted(FOLDER.glob("[!.]*.json"))]


def withdraw(job: str) -> None:
    """The files are emptied, since another thread may be about to read them."""
    for path in FOLDER.glob("[!.]*.json"):
        if read_json(path)["job"] == job:
            write_json(path, msgspec.to_builtins(Message("closing", job, [])))


def clear() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
