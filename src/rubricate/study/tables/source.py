"""Where a table is, and how to point the user at one of its rows."""

from dataclasses import dataclass
from pathlib import Path

from rubricate.errors import MOST_LISTED, StudyError, suggest

LINE = "__line__"

SUFFIXES = {
    ".csv": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xlsx",
    ".dta": "stata",
    ".sav": "spss",
    ".zsav": "spss",
}
FORMATS = [*dict.fromkeys(SUFFIXES.values()), "folder"]


@dataclass(frozen=True)
class Source:
    path: Path
    format: str = "auto"
    encoding: str | None = None
    sheet: str | None = None

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def kind(self) -> str:
        """The format, with `auto` resolved."""
        if self.format in FORMATS:
            return self.format
        if self.format != "auto":
            hint = suggest(self.format, FORMATS)
            raise StudyError(f'{self.path}: "{self.format}" is not a format. {hint}')
        if self.path.is_dir():
            return "folder"
        if self.suffix not in SUFFIXES:
            raise StudyError(
                f"{self.path}: the name does not tell the format. "
                f"Set `format` to one of {', '.join(FORMATS)}, or save the table as CSV."
            )
        return SUFFIXES[self.suffix]

    def place(self, line: int) -> str:
        """Where the user finds the row with this value of `LINE`."""
        units = {"csv": "line", "tsv": "line", "jsonl": "line", "folder": "file"}
        sheet = f', sheet "{self.sheet}"' if self.sheet and self.kind == "xlsx" else ""
        return f"{self.path}{sheet}, {units.get(self.kind, 'row')} {line}"


class BadRows:
    """Gathers a table's bad rows, keeping the first few and counting the rest."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.first: list[tuple[int, str]] = []
        self.count = 0

    def add(self, line: int, problem: str) -> None:
        self.count += 1
        if self.count <= 5 * MOST_LISTED:
            self.first.append((line, problem))

    def raise_any(self) -> None:
        problems = [f"{self.source.place(line)}: {text}" for line, text in sorted(self.first)]
        if more := self.count - len(problems):
            problems.append(f"{self.source.path}: and {more:,} more bad rows.")
        if problems:
            raise StudyError(*problems)
