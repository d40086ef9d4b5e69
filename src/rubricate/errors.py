"""The two ways in which a command ends early without it being a bug, and words for them."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

MOST_LISTED = 10
MOST_PROBLEMS = 100


class StudyError(Exception):
    """Something the user can put right. Each problem names its file, row, cause and remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class Unfinished(StudyError):
    """A run stopped with rows still to ask for. The message gives the next command."""


class CutShort(Unfinished):
    """Something outside ended the work, and simply starting it again may finish it."""


class Problems(list[str]):
    """Gathers problems, so that the user sees them all at once."""

    @contextmanager
    def gather(self) -> Iterator[None]:
        try:
            yield
        except StudyError as error:
            self.extend(error.problems)

    def raise_any(self) -> None:
        if self:
            found = list(dict.fromkeys(self))
            more = [f"And {len(found) - MOST_PROBLEMS:,} more."] * (len(found) > MOST_PROBLEMS)
            raise StudyError(*found[:MOST_PROBLEMS], *more)


def say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def listed(items: Sequence[object], total: int | None = None) -> str:
    """The first few items, and how many more there are."""
    shown = items[:MOST_LISTED]
    more = (len(items) if total is None else total) - len(shown)
    return ", ".join(map(str, shown)) + (f" and {more:,} more" if more > 0 else "")


def suggest(word: str, choices: Sequence[str]) -> str:
    """A sentence that names the nearest choice, or else all of them."""
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {listed(choices)}." if choices else "There are none."


def disk_problem(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return (
        f"{place}{error.strerror or error}. Make room on the disk or correct the permissions, "
        "then run the command again. What is in the store stays there."
    )


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:,.2f}" if usd >= 1 or usd == 0 else f"${usd:.{4 if usd >= 0.001 else 6}f}"
