"""What several sections of the config have in common."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator

from rubricate.study.document import Section

NAME_PATTERN = r"\w(?:[\w.+=@ -]*\w)?"

Overridable = TypeVar("Overridable", bound=Section)


def overridden(base: Overridable, override: Overridable) -> Overridable:
    return base.model_copy(
        update={key: getattr(override, key) for key in override.model_fields_set}
    )


def _usable_as_folder(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError("a name becomes a folder: use letters, digits, `_`, `-` and `.` only.")
    return name


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(_usable_as_folder)]
Names = Annotated[list[str], BeforeValidator(as_list)]


class TableFile(Section):
    """How to read a table."""

    format: str = "auto"
    """`csv`, `tsv`, `parquet`, `jsonl`, `json`, `xlsx`, `stata`, `spss` or `folder`; by default
    the suffix decides."""
    csv_encoding: str | None = None
    """The encoding of a text file that is not Unicode, such as `cp1252`."""
    sheet: str | None = None
    """The sheet of a workbook."""
