"""Turning users' files into text: a byte-order mark is honoured and nothing is guessed."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from pathlib import Path

import webencodings

from rubricate.errors import StudyError

_unsaved: ContextVar[dict[Path, str] | None] = ContextVar("unsaved", default=None)


@contextmanager
def as_if_saved(texts: dict[Path, str]) -> Iterator[None]:
    """Let `read_text` find these texts in these files, so that an edit can be checked first."""
    before = _unsaved.set(texts)
    try:
        yield
    finally:
        _unsaved.reset(before)


def is_file(path: Path) -> bool:
    return path in (_unsaved.get() or {}) or path.is_file()


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a prompt, YAML or context file, with LF line ends."""
    if path in (unsaved := _unsaved.get() or {}):
        return unsaved[path]
    with reading(path):
        return "".join(decode([path.read_bytes()], path, encoding))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Put the system's refusal to read a file into words."""
    try:
        yield
    except FileNotFoundError:
        raise StudyError(f"{path}: there is no such file. Check the path.") from None
    except OSError as error:
        raise StudyError(f"{path}: cannot be read ({error.strerror or error}).") from None


def decode(
    blocks: Iterable[bytes], path: Path, encoding: str | None, setting: str | None = None
) -> Iterator[str]:
    """Stream text with LF line ends. `setting` is the config key that names the encoding."""
    name = encoding or "UTF-8"
    try:
        "".encode(name)  # unlike codecs.lookup, this turns down codecs that are not for text
    except LookupError:
        raise StudyError(
            f'{path}: "{name}" is not an encoding. Use a name such as utf-8 or cp1252.'
        ) from None
    decoder = io.IncrementalNewlineDecoder(
        webencodings.IncrementalDecoder(webencodings.Encoding(name, codecs.lookup(name)), "strict"),
        translate=True,
    )
    line = 1
    for block in chain(blocks, [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += len((error.object[: error.start] + b".").splitlines()) - 1
            raise wrong_encoding(path, line, name, setting) from None
        # UTF-16 without its mark, and most binary files, are valid UTF-8 full of NULs.
        if line == 1 and "\0" in text[:4]:
            raise wrong_encoding(path, line, name, setting)
        line += text.count("\n")
        yield text


def wrong_encoding(path: Path, line: int, name: str, setting: str | None) -> StudyError:
    other = f", or name its encoding, such as `{setting}: cp1252`" if setting else ""
    return StudyError(
        f"{path}, line {line}: the encoding of this text is not {name}. "
        f"Save the file as UTF-8{other}."
    )
