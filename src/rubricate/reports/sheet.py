"""A blind coding sheet: ids, texts and empty cells for labels, in the form of a gold table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rubricate.errors import StudyError
from rubricate.files import replacing
from rubricate.results.export import CREATED, FORMATS, check_fit
from rubricate.results.write import write_csv
from rubricate.study.codebook import Codebook
from rubricate.study.labels import NULL_MEANS, categories, spelling, with_null
from rubricate.study.schema import NULL, AnswerField

SUFFIXES = (".xlsx", ".csv")
HINTS = {
    "multi": "Every label that applies, with ; between them, or: none",
    "integer": "A whole number",
    "number": "A number",
}


@dataclass
class Sheet:
    shown: pa.Table
    """The id first, then what the model is sent; all text."""
    asked: dict[str, AnswerField | None]
    """The empty columns. One without a field is for the coder's name."""
    codebook: Codebook | None
    title: str

    def write(self, path: Path) -> None:
        if path.suffix.lower() == ".xlsx":
            self._write_workbook(path)
            return
        table = self.shown
        for name in self.asked:
            table = table.append_column(name, pa.nulls(len(table), pa.string()))
        write_csv(table, path)

    def _write_workbook(self, path: Path) -> None:
        import xlsxwriter

        try:
            check_fit(self.shown, path, FORMATS[".xlsx"])
        except StudyError as error:
            cause = error.problems[0].partition(". Use ")[0]
            raise StudyError(
                f"{cause}. Write a CSV sheet: --out {path.with_suffix('.csv')}"
            ) from None
        with replacing(path) as scratch:
            book = xlsxwriter.Workbook(scratch, {"in_memory": True})
            book.set_properties({"created": CREATED})
            page, guide = book.add_worksheet(self.title), book.add_worksheet("labels to choose")
            self._fill_page(book, page, self._fill_guide(book, guide))
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None

    def _fill_guide(self, book: Any, guide: Any) -> dict[str, str]:
        """List the labels with their definitions. Returns each field's range of cells."""
        guide.set_column(0, 1, 24)
        guide.set_column(2, 2, 100, book.add_format({"text_wrap": True}))
        variables = self.codebook.variables if self.codebook else {}
        lines = [("variable", "label", "definition")]
        if self.codebook and self.codebook.instructions:
            lines.append(("", "", self.codebook.instructions.strip()))
        ranges = {}
        for field in dict.fromkeys(filter(None, self.asked.values())):
            variable = variables.get(field.name)
            lines.append((field.name, "", variable.definition.strip() if variable else ""))
            described = {c.label: c.render() for c in variable.categories} if variable else {}
            first = len(lines) + 1
            described.setdefault(NULL, NULL_MEANS)
            offered = with_null(field) if field.can_count_null else field
            for label in map(spelling, categories(offered)):
                definition = described.get(label, "").removeprefix(f"- {label}").lstrip(":\n ")
                lines.append((field.name, label, definition))
            ranges[field.name] = f"='{guide.name}'!$B${first}:$B${len(lines)}"
        for row, cells in enumerate(lines):
            for column, cell in enumerate(cells):
                guide.write_string(row, column, cell)
        return ranges

    def _fill_page(self, book: Any, page: Any, ranges: dict[str, str]) -> None:
        # The format `@` keeps a label such as 007 or 1-2 from becoming a number or a date.
        text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        number, bold = book.add_format({"valign": "top"}), book.add_format({"bold": True})
        page.freeze_panes(1, 1)
        for at, name in enumerate([*self.shown.column_names, *self.asked]):
            page.write_string(0, at, name, bold)
        for at, cells in enumerate(self.shown.columns):
            longest = pc.max(pc.utf8_length(cells)).as_py() or 0
            page.set_column(at, at, min(max(longest + 2, 12), 90), text)
            for row, cell in enumerate(cells.to_pylist(), 1):
                page.write_string(row, at, cell or "")
        for at, field in enumerate(self.asked.values(), self.shown.num_columns):
            page.set_column(at, at, 22, number if field and field.family == "number" else text)
            if field and field.level in HINTS:
                rule = {"validate": "any", "input_message": HINTS[field.level]}
            elif field and categories(field):
                rule = {"validate": "list", "source": ranges[field.name]}
            else:
                continue
            page.data_validation(1, at, len(self.shown), at, rule)
