"""The gold table that the app writes: a row for each id and coder.

Each answer replaces the file as a whole, under a lock, so that a kill leaves the table of before
or after it, and a second coder reads what the first has written.
"""

import codecs
import os
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rubricate.errors import StudyError
from rubricate.files import replacing
from rubricate.protocol.definition import digest
from rubricate.results.write import FORMULA, csv_header, csv_rows
from rubricate.store.store import Store
from rubricate.study import tables
from rubricate.study.codebook import fold
from rubricate.study.measuring import GoldSection
from rubricate.study.model import Study
from rubricate.study.screen import ID
from rubricate.study.tables import LINE, Source
from rubricate.ui.draft import Draft
from rubricate.ui.questions import Answer, questions_of
from rubricate.ui.workspace import Workspace

PATH = "data/coded-in-app.csv"
CODER, NOTE = "coded_by", "coder_note"

# The file lock polls, which threads of one process need not.
_in_turn = threading.Lock()


@dataclass
class Entry:
    answers: dict[str, Answer]
    note: str


def _unguarded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the apostrophe that keeps a spreadsheet from running a cell."""
    return pc.replace_substring_regex(cells, f"^'{FORMULA.removeprefix('^')}", r"\1")


class CodingTable:
    def __init__(self, workspace: Workspace, study: Study) -> None:
        self.workspace, self.study, self.path = workspace, study, study.folder / PATH
        self.gold = gold = study.config.gold or GoldSection.model_construct()
        self.questions = questions_of(study)
        self.id_column, self.coder_column = gold.id_column or ID, gold.coder_column or CODER
        self.columns = {name: gold.columns.get(name) or self._new(name) for name in self.questions}
        if gold.format not in ("auto", "csv"):
            message = f"the app adds {PATH} to the gold tables. Remove this key."
            raise StudyError(study.document.problem(("gold", "format"), message))
        if not workspace.holds(self.path):
            raise StudyError(f"{self.path} leads out of the study. Make it a folder of its own.")

    def _new(self, field: str) -> str:
        """In another gold table, a column of this name would count as final labels."""
        taken = [*self.study.config.input.fields_sent.values(), ID, CODER, NOTE]
        is_alone = not self.study.config.gold or self.gold.path == [PATH]
        return field if is_alone and fold(field) not in map(fold, taken) else f"coded_{field}"

    def _read(self) -> pa.Table:
        keys = [self.id_column, self.coder_column]
        table = pa.table({name: pa.array([], pa.string()) for name in keys})
        if self.path.exists():
            source = Source(self.path, encoding=self.gold.csv_encoding)
            others = [name for name in tables.header(source) if name not in keys]
            table = tables.read(source, keys, others).drop_columns(LINE)
        for name in [*self.columns.values(), NOTE]:
            if name not in table.column_names:
                table = table.append_column(name, pa.nulls(len(table), pa.string()))
        return pa.table([*map(_unguarded, table.columns)], names=table.column_names)

    def _is_by(self, table: pa.Table, coder: str) -> pa.ChunkedArray:
        names = table[self.coder_column]
        alike = [
            name for name in pc.unique(names).to_pylist() if name and fold(name) == fold(coder)
        ]
        return pc.is_in(names, pa.array(alike, pa.string()))

    def entries(self, coder: str) -> dict[str, Entry]:
        """By id. One without answers is a skipped row."""
        table = self._read()
        own = table.filter(self._is_by(table, coder))
        answers = {
            name: question.answers(own[self.columns[name]], self.path)
            for name, question in self.questions.items()
        }
        rows = zip(own[self.id_column].to_pylist(), own[NOTE].to_pylist(), strict=True)
        return {
            id_: Entry({name: column[row] for name, column in answers.items()}, note or "")
            for row, (id_, note) in enumerate(rows)
        }

    def save(
        self, coder: str, record_id: str, answers: dict[str, Answer], note: str | None
    ) -> None:
        """Cells that are not given stay as they are."""
        if unknown := sorted(answers.keys() - self.questions.keys()):
            raise StudyError(f"The codebook no longer has {unknown[0]}. Reload the page.")
        cells = {self.columns[n]: self.questions[n].cell(given) for n, given in answers.items()}
        cells |= {} if note is None else {NOTE: note.strip() or None}
        with _in_turn, Store(self.study.root).lock("coding"):
            table = self._remembered(self._read)
            is_row = pc.equal(table[self.id_column], record_id).fill_null(False)
            at = pc.index(pc.and_(is_row, self._is_by(table, coder)), True).as_py()
            at = len(table) if at < 0 else at
            row: dict[str, str | None] = {self.id_column: record_id, self.coder_column: coder}
            row |= next(iter(table.slice(at, 1).to_pylist()), {}) | cells
            new = pa.Table.from_pylist([row], table.schema)
            table = pa.concat_tables([table.slice(0, at), new, table.slice(at + 1)])
            table = table.combine_chunks()
            self._write(table)
            self._remembered(lambda: table)
            self._name_in_config(table)

    def _remembered(self, read: Callable[[], pa.Table]) -> pa.Table:
        """Bytes that this process wrote need no parsing. Only under the lock do they hold still."""
        content = self.path.exists() and digest(self.path.read_bytes())
        version = content, self.id_column, self.coder_column, self.columns
        return self.workspace.remembered("coding table", version, read)

    def _write(self, table: pa.Table) -> None:
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            # The mark overrules `gold.csv_encoding`, which is meant for other tables.
            file.write(codecs.BOM_UTF8 + csv_header(table.schema))
            for batch in table.to_batches():
                file.writelines(csv_rows(batch))
            file.flush()
            os.fsync(file.fileno())

    def _lacking(self, study: Study, table: pa.Table) -> dict[tuple[str, ...], object]:
        """What `gold` needs in order to read this table. One without labels it would refuse."""
        used = {n: c for n, c in self.columns.items() if table[c].null_count < len(table)}
        gold, source = study.config.gold, study.config.input
        if not used:
            return {}
        if not gold:
            return {(): {"path": [PATH], "coder_column": self.coder_column, "columns": used}}
        keys: dict[tuple[str, ...], object] = {}
        if self.path not in study.gold_files:
            keys["path",] = [*(gold.path or [source.path]), PATH]
        if not gold.path:
            keys |= {(k,): v for k in ("sheet", "csv_encoding") if (v := getattr(source, k))}
        if not gold.coder_column:
            keys["coder_column",] = self.coder_column
        return keys | {("columns", n): c for n, c in used.items() if n not in gold.columns}

    def _name_in_config(self, table: pa.Table) -> None:
        if self._lacking(self.study, table):
            draft = Draft(self.workspace)
            for at, value in self._lacking(self.workspace.study(), table).items():
                draft.put("gold", *at, value=value)
            draft.write()


def coder_name(typed: str) -> str:
    name = " ".join(typed.split())
    if not re.fullmatch(r"\w[\w .'’-]{0,59}", name):
        raise StudyError("Give your name, in up to 60 letters, digits and spaces.")
    return name
