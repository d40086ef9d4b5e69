"""From the user's tables of human labels to a gold set, as yet without stored splits."""

from collections import Counter
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from rubricate.errors import Problems, StudyError, listed, suggest
from rubricate.study import gold as names
from rubricate.study.codebook import fold
from rubricate.study.gold import Gold, column_name
from rubricate.study.labels import BLANK, UNKNOWN, Vocabulary, gold_vocabulary
from rubricate.study.linking import Linked, link, rows_at
from rubricate.study.measuring import GoldSection
from rubricate.study.model import Study
from rubricate.study.rows import Rows, source_of
from rubricate.study.schema import AnswerField
from rubricate.study.screen import ID
from rubricate.study.tables import as_text

ADJUDICATED = "adjudicated"
FINAL = ""
"""The coder under whose name final labels are gathered."""
TWO_TABLES = (
    "another gold table has this text too, and the input has it several times. If it was drawn "
    "twice, put both rows in one table. If not, remove one."
)


class NoLabels(StudyError):
    """The tables are in order, but nobody has coded a row yet."""


def read_gold(study: Study, rows: Rows) -> Gold:
    """The rows that have any label. `split` is empty unless `gold.split_column` gives it."""
    settings = study.config.gold
    if not settings:
        raise StudyError(f"{study.document.path}: there is no `gold` section. Add one.")
    fields = answer_fields_named(study, ("gold", "columns"), settings.fields)
    answer_fields_named(study, ("gold", "tolerance"), list(settings.tolerance))
    tables = link_tables(study, rows, settings)
    reader = _Reader(study, settings, fields, np.unique(np.hstack([t.positions for t in tables])))
    problems = Problems()
    for table in tables:
        reader.add(table, problems)
    for table in tables:
        reader.check_design(table)
        with problems.gather():
            table.bad.raise_any()
    problems.raise_any()
    counted = {name: vocabulary.counted for name, vocabulary in reader.vocabularies.items()}
    return Gold(reader.table(rows), counted, fold(settings.holdout))


def answer_fields_named(
    study: Study, location: tuple[str, ...], wanted: list[str]
) -> dict[str, AnswerField]:
    known = list(study.fields)
    Problems(
        study.document.problem(location, f'"{name}" is not an answer field. {suggest(name, known)}')
        for name in wanted
        if name not in known
    ).raise_any()
    return {name: study.fields[name] for name in wanted}


def link_tables(study: Study, rows: Rows, settings: GoldSection) -> list[Linked]:
    columns = settings.named_columns
    sources = [source_of(study, path, settings) for path in settings.path]
    if len(sources) <= 1:
        source = sources[0] if sources else None
        return [link(rows, source, settings.id_column, columns, coder_column=settings.coder_column)]
    problems, tables = Problems(), []
    for source in sources:
        with problems.gather():
            tables.append(
                link(rows, source, settings.id_column, [], columns, settings.coder_column)
            )
    problems.raise_any()
    labelling = {*settings.columns.values()}.union(*settings.coders.values())
    for table in tables:
        if labelling.isdisjoint(table.table.column_names):
            problems.append(f"{table.source.path}: there is no column {listed(sorted(labelling))}.")
    for column in columns:
        if not any(column in table.table.column_names for table in tables):
            problems.append(study.document.problem(("gold",), f'no table has a column "{column}".'))
    problems.raise_any()
    return tables


class _Reader:
    """Gathers the cells of all tables into one array of codes for each field and coder."""

    def __init__(
        self,
        study: Study,
        settings: GoldSection,
        fields: dict[str, AnswerField],
        positions: np.ndarray,
    ) -> None:
        self.study, self.settings, self.positions = study, settings, positions
        self.vocabularies = {name: gold_vocabulary(field) for name, field in fields.items()}
        self.codes = {name: {FINAL: self._blank()} for name in fields}
        self.split_names = Vocabulary(AnswerField("split", "text"))
        self.chances = Vocabulary(AnswerField("probability", "number"))
        self.split_codes, self.chance_codes = self._blank(), self._blank()

    def _blank(self) -> np.ndarray:
        return np.full(len(self.positions), BLANK, np.int32)

    def add(self, linked: Linked, problems: Problems) -> None:
        settings = self.settings
        coders, coder_of = self._coders(linked)
        linked.report_repeats(coder_of)
        for name, vocabulary in self.vocabularies.items():
            gathered = self.codes[name]
            with problems.gather():
                if codes := self._read(linked, settings.columns.get(name), vocabulary):
                    for number, coder in enumerate(coders):
                        target = gathered.setdefault(coder, self._blank())
                        self._fill(linked, *codes, target, coder_of == number)
            for column in settings.coders.get(name, []):
                with problems.gather():
                    if codes := self._read(linked, column, vocabulary):
                        self._fill(linked, *codes, gathered.setdefault(column, self._blank()))
        with problems.gather():
            if codes := self._read(linked, settings.split_column, self.split_names):
                self._fill(linked, *codes, self.split_codes)
            if codes := self._read(linked, settings.probability_column, self.chances):
                self._fill(linked, *codes, self.chance_codes)

    def _coders(self, linked: Linked) -> tuple[list[str], np.ndarray]:
        """The coders of a long table, and each row's. A wide table holds final labels."""
        column = self.settings.coder_column
        if column not in linked.table.column_names:
            return [FINAL], np.zeros(len(linked.table), int)
        cells = as_text(linked.table[column]).fill_null("").to_pylist()
        for row, cell in enumerate(cells):
            if not cell.strip():
                linked.report(row, f'{column} is empty. Name the coder, or write "{ADJUDICATED}".')
        spelled = {fold(coder): coder for coders in self.codes.values() for coder in coders}
        spelled[ADJUDICATED] = FINAL
        coders = [spelled.setdefault(fold(cell), cell.strip()) for cell in cells]
        distinct, coder_of = np.unique(np.array(coders, object), return_inverse=True)
        return distinct.tolist(), coder_of

    def _read(
        self, linked: Linked, column: str | None, vocabulary: Vocabulary
    ) -> tuple[str, np.ndarray] | None:
        if column is None or column not in linked.table.column_names:
            return None
        codes = vocabulary.read(linked.table, column, linked.source)
        for row in np.flatnonzero(codes == UNKNOWN).tolist():
            complaint = vocabulary.complaint(linked.table[column], row)
            linked.report(row, f"{column} {complaint} Correct the cell or the codebook.")
        return column, codes

    def _fill(
        self,
        linked: Linked,
        column: str,
        codes: np.ndarray,
        target: np.ndarray,
        mask: np.ndarray | bool = True,
    ) -> None:
        rows = np.flatnonzero((codes >= 0) & mask)
        at = np.searchsorted(self.positions, linked.positions[rows])
        unclear = (target[at] >= 0) & linked.among_copies[rows]
        for row in rows[unclear].tolist():
            linked.report(row, TWO_TABLES)
        rows, at = rows[~unclear], at[~unclear]
        target[at] = np.where(target[at] >= 0, target[at], codes[rows])
        for row in rows[target[at] != codes[rows]].tolist():
            linked.report(row, f"another gold row gives this id another {column}. Keep one.")

    @property
    def labelled(self) -> np.ndarray:
        return np.any([c >= 0 for coders in self.codes.values() for c in coders.values()], axis=0)

    def splits(self) -> np.ndarray:
        folded = [fold(name) for name in self.split_names.positions]
        return np.array([*folded, ""], object)[np.maximum(self.split_codes, BLANK)]

    def probabilities(self) -> np.ndarray:
        return np.array([*self.chances.positions, np.nan])[np.maximum(self.chance_codes, BLANK)]

    def check_design(self, linked: Linked) -> None:
        """A labelled row needs a split and a probability, if its table has those columns."""
        settings, columns = self.settings, linked.table.column_names
        at = np.searchsorted(self.positions, linked.positions)
        labelled = self.labelled[at]
        if settings.probability_column in columns:
            chances = self.probabilities()[at]
            for row in np.flatnonzero(labelled & ~((chances > 0) & (chances <= 1))).tolist():
                linked.report(row, f"{settings.probability_column} must be above 0 and at most 1.")
        if settings.split_column not in columns:
            return
        tuning, splits = self.study.config.tuning, self.splits()[at]
        expected = [fold(settings.holdout), fold(tuning.split) if tuning else "dev"]
        for name, count in Counter(splits[labelled]).items():
            # A split is for ever, so a slip of the pen must not become one.
            near = get_close_matches(name, expected, n=1)
            if not name or (near and name not in expected and count < 3 and name.isalpha()):
                for row in np.flatnonzero(labelled & (splits == name)).tolist():
                    found = f'"{name}". Did you mean "{near[0]}"?' if name else "empty. Fill it in."
                    linked.report(row, f"{settings.split_column} is {found}")

    def table(self, rows: Rows) -> pa.Table:
        if not self.labelled.any():
            paths = listed(self.study.gold_files or [rows.source.path])
            raise NoLabels(f"{paths}: no row has a gold label. Fill some in, or remove `gold`.")
        source = rows_at(rows, self.positions)
        columns = {
            ID: source[ID],
            names.SPLIT: pa.array(self.splits(), pa.string()),
            names.PROBABILITY: self.probabilities(),
            names.DRAWN: np.zeros(len(source), bool),
        }
        for name, column in rows.settings.fields_sent.items():
            columns[column_name(names.TEXT, name)] = as_text(source[column])
        for name, vocabulary in self.vocabularies.items():
            coders = {coder: codes for coder, codes in self.codes[name].items() if coder != FINAL}
            labels, how = _settle(self.codes[name][FINAL], [*coders.values()], self.settings.settle)
            columns[column_name(names.LABEL, name)] = vocabulary.counted_values(labels)
            columns[column_name(names.SETTLED_BY, name)] = pa.array(how, pa.string())
            for coder, codes in coders.items():
                columns[column_name(names.CODER, name, coder)] = vocabulary.counted_values(codes)
        return pa.table(columns).filter(self.labelled)


def _settle(
    final: np.ndarray, coders: list[np.ndarray], rule: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label and, where its coders disagree, what settled it."""
    how = np.full(len(final), "", object)
    if not coders:
        return final, how
    codes = np.column_stack(coders)
    agreed = codes.max(axis=1)
    for row in np.flatnonzero(((codes >= 0) & (codes != agreed[:, None])).any(axis=1)).tolist():
        (first, most), (_, fewer) = Counter(codes[row][codes[row] >= 0]).most_common(2)
        wins = rule == "majority" and most > fewer
        agreed[row] = first if wins else BLANK
        how[row] = "adjudication" if final[row] >= 0 else "majority" if wins else names.UNSETTLED
    return np.where(final >= 0, final, agreed), how
