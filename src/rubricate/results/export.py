"""A result table as an Excel, Stata or SPSS file. What a format cannot hold is never clipped."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rubricate.errors import Problems, StudyError, listed
from rubricate.files import replacing
from rubricate.results.variables import SPSS, STATA, Naming, variable_label, variable_names
from rubricate.study.tables import as_text

Labels = dict[str, dict[int, str]]  # column: code: label
# A fixed date of creation, so that the same table gives the same bytes.
CREATED = dt.datetime(2000, 1, 1)
REMEDY = "Use the Parquet or CSV file instead."


@dataclass(frozen=True)
class Format:
    name: str
    write: Callable[[pa.Table, Labels, Path], None]
    rows: int
    columns: int
    text_length: Callable[[pa.ChunkedArray], pa.ChunkedArray]
    longest_text: int
    forbidden_text: str  # a regular expression
    largest_integer: int
    longest_label: int  # in bytes; 0 if the format has no value labels


def export(table: pa.Table, path: Path, categories: dict[str, list[str]]) -> None:
    """Write `table` in the format of the suffix, with value labels for columns in `categories`."""
    target = FORMATS.get(path.suffix.lower())
    if not target:
        raise StudyError(f"{path}: cannot export to this format. Use {listed(list(FORMATS))}.")
    columns, labels = {}, {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if coding := coded(column, categories.get(name), target):
            columns[name], labels[name] = coding
        else:
            columns[name] = storable(column, target)
    table = pa.table(columns)
    check_fit(table, path, target)
    with replacing(path) as scratch:
        target.write(table, labels, scratch)


def coded(
    column: pa.ChunkedArray, categories: Sequence[str] | None, target: Format
) -> tuple[pa.ChunkedArray, dict[int, str]] | None:
    """Codes from 1 in the codebook's order; a scale of rising integers keeps its own numbers."""
    if not categories or not target.longest_label or pa.types.is_nested(column.type):
        return None
    text = as_text(column)
    labels = list(dict.fromkeys([*categories, *pc.unique(text).drop_null().to_pylist()]))
    if any(len(label.encode()) > target.longest_label or "\0" in label for label in labels):
        return None
    codes = [int(label) for label in labels if re.fullmatch(r"0|-?[1-9][0-9]{0,8}", label)]
    if len(codes) < len(labels) or codes != sorted(codes):
        codes = list(range(1, len(labels) + 1))
    positions = pc.index_in(text, pa.array(labels, pa.string()))
    return pc.take(pa.array(codes), positions), dict(zip(codes, labels, strict=True))


def storable(column: pa.ChunkedArray, target: Format) -> pa.ChunkedArray:
    """Numbers and booleans stay so if the format holds them exactly; all else becomes text."""
    if pa.types.is_boolean(column.type):
        return column
    if pa.types.is_integer(column.type) and largest(column) <= target.largest_integer:
        return column.cast(pa.int64())
    text = as_text(column)
    if pa.types.is_floating(column.type):
        numbers = text.cast(pa.float64())  # by way of text, a 32-bit 0.1 stays 0.1
        if largest(numbers) < 1e307:  # Stata keeps larger floats for its missing values
            return numbers
    return text


def largest(numbers: pa.ChunkedArray) -> float:
    return max(abs(end or 0) for end in pc.min_max(numbers).as_py().values())


def check_fit(table: pa.Table, path: Path, target: Format) -> None:
    problems = Problems()
    sizes = ("rows", len(table), target.rows), ("columns", table.num_columns, target.columns)
    for unit, size, most in sizes:
        if size > most:
            problems.append(f"{path}: {size:,} {unit} are more than {target.name}'s {most:,}.")
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type != pa.string() or not len(column):
            continue
        faults = {
            f"is longer than {target.name} allows ({target.longest_text:,})": (
                pc.greater(target.text_length(column), target.longest_text)
            ),
            f"has a control code that {target.name} cannot store": (
                pc.match_substring_regex(column, target.forbidden_text)
            ),
        }
        for cause, mask in faults.items():
            if rows := [at + 1 for at in pc.indices_nonzero(mask).to_pylist()]:
                problems.append(f"{path}: in row {listed(rows)}, {name} {cause}.")
    if problems:
        raise StudyError(*(f"{problem} {REMEDY}" for problem in problems))


def utf16_length(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Excel counts an emoji as two characters."""
    return pc.utf8_length(pc.replace_substring_regex(text, r"[\x{10000}-\x{10FFFF}]", ".."))


class ExactFloat(float):
    """XlsxWriter prints 16 digits, and a float can need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def write_xlsx(table: pa.Table, labels: Labels, path: Path) -> None:
    import xlsxwriter

    with TemporaryDirectory(dir=path.parent) as scratch:
        book = xlsxwriter.Workbook(
            path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        book.set_properties({"created": CREATED})
        sheet = book.add_worksheet("data")
        sheet.freeze_panes(1, 0)
        bold, digits = book.add_format({"bold": True}), book.add_format({"num_format": "0"})
        for at, name in enumerate(table.column_names):
            sheet.write_string(0, at, name, bold)
        # Never the general `write`, which makes formulas and links of text.
        writers: dict[type, Callable[[int, int, Any], Any]] = {
            str: sheet.write_string,
            bool: sheet.write_boolean,
            int: lambda row, at, value: sheet.write_number(row, at, value, digits),
            float: lambda row, at, value: sheet.write_number(row, at, ExactFloat(value)),
        }
        batches = ([column.to_pylist() for column in b.columns] for b in table.to_batches(1000))
        rows = (cells for batch in batches for cells in zip(*batch, strict=True))
        for row, cells in enumerate(rows, 1):
            for at, value in enumerate(cells):
                if value is not None:
                    writers[type(value)](row, at, value)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError, as from any other write


def variables(table: pa.Table, labels: Labels, naming: Naming) -> tuple[Any, dict, dict]:
    """A frame of text and floats under allowed names, its variable labels and value labels."""
    names = dict(zip(table.column_names, variable_names(table.column_names, naming), strict=True))
    columns = [
        column.fill_null("") if column.type == pa.string() else column.cast(pa.float64())
        for column in table.columns
    ]
    return (
        pa.table(columns, names=list(names.values())).to_pandas(),
        {new: variable_label(old, naming) for old, new in names.items() if new != old},
        {names[name]: codes for name, codes in labels.items()},
    )


def write_stata(table: pa.Table, labels: Labels, path: Path) -> None:
    # pandas, because pyreadstat fails on a column that mixes long and short text.
    frame, variable_labels, value_labels = variables(table, labels, STATA)
    long_text = [
        name
        for name, column in zip(frame.columns, table.columns, strict=True)
        if column.type == pa.string() and not suits_fixed_width(column)
    ]
    frame.to_stata(
        path,
        version=118,
        write_index=False,
        time_stamp=CREATED,
        variable_labels=variable_labels,
        value_labels=value_labels,
        convert_strl=long_text,
    )


def suits_fixed_width(text: pa.ChunkedArray) -> bool:
    """It is far quicker to write, but pads each row to the longest, and loses trailing spaces."""
    lengths = pc.binary_length(text)
    longest, mean = (measure(lengths).as_py() or 0 for measure in (pc.max, pc.mean))
    return longest <= min(max(244, 2 * mean), 2045) and not pc.any(pc.ends_with(text, " ")).as_py()


def write_spss(table: pa.Table, labels: Labels, path: Path) -> None:
    import pyreadstat

    frame, variable_labels, value_labels = variables(table, labels, SPSS)
    whole = {
        name: "F16.0"
        for name, column in zip(frame.columns, table.columns, strict=True)
        if column.type in (pa.int64(), pa.bool_())
    }
    try:
        pyreadstat.write_sav(
            frame,
            path,
            column_labels=variable_labels,
            variable_value_labels=value_labels,
            variable_format=whole,
            row_compress=True,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise StudyError(f"{path.parent}: the SPSS file cannot be written ({error}).") from None
    with path.open("r+b") as file:
        file.seek(92)  # the header's date and time of creation
        file.write(b"01 Jan 0000:00:00")


# Excel spells control codes as _x0001_; text that runs into such a spelling would not come back.
EXCEL_ESCAPES = r"_x[0-9A-Fa-f]{4}(_x[0-9A-Fa-f]{4}|[\x00-\x08\x0B-\x1F\x{FFFE}\x{FFFF}])"
MANY = 2**31 - 1
FORMATS = {
    ".xlsx": Format(
        name="Excel",
        write=write_xlsx,
        rows=1_048_575,
        columns=16_384,
        text_length=utf16_length,
        longest_text=32_767,
        forbidden_text=EXCEL_ESCAPES,
        largest_integer=10**15 - 1,
        longest_label=0,
    ),
    ".dta": Format(
        name="Stata",
        write=write_stata,
        rows=MANY,
        columns=32_767,
        text_length=pc.binary_length,
        longest_text=2_000_000_000,
        forbidden_text=r"\x00",
        largest_integer=2**53,
        longest_label=32_000,
    ),
    ".sav": Format(
        name="SPSS",
        write=write_spss,
        rows=MANY,
        columns=MANY,
        text_length=pc.binary_length,
        longest_text=32_767,
        forbidden_text=r"\x00",
        largest_integer=2**53,
        longest_label=120,
    ),
}
