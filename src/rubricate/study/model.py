"""A study's config with every default filled in and every name resolved."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from shlex import quote
from typing import Any

from rubricate.errors import StudyError, suggest
from rubricate.study.codebook import Codebook, read_codebook
from rubricate.study.config import Config, Prompt, Task
from rubricate.study.document import Document
from rubricate.study.estimating import CategoryOrder, EstimateSection
from rubricate.study.provider import Execution, Provider
from rubricate.study.schema import AnswerField, Schema, answer_fields, fields_from_json, read_schema


@dataclass
class Protocol:
    name: str
    label: str
    provider_name: str
    provider: Provider
    codebook_file: str | None
    prompt: Prompt
    task: Task
    options: dict[str, Any]
    replicates: int
    folder: Path
    """Where its paths start."""
    examples: list[str] = field(default_factory=list)
    version: dict[str, Any] | None = None
    """The record of the stored version that it stands for."""
    category_order: CategoryOrder = "as_given"

    @cached_property
    def _as_written(self) -> Codebook | None:
        return read_codebook(self.folder / self.codebook_file) if self.codebook_file else None

    @cached_property
    def codebook(self) -> Codebook | None:
        """As the model sees it. `fields` keep the written order, which ranks ordinal labels."""
        written = self._as_written
        return written.reversed() if written and self.category_order == "reversed" else written

    @cached_property
    def schema(self) -> Schema:
        if self.version:
            return self.version["definition"]["schema"]
        if self.codebook:
            return self.codebook.json_schema_of_answer()
        return read_schema(self.folder / str(self.task.output_schema))

    @cached_property
    def fields(self) -> list[AnswerField]:
        if self.version:
            return list(fields_from_json(self.version["fields"]).values())
        return answer_fields(self.schema, self._as_written)

    @property
    def source_file(self) -> str | None:
        return self.provider.function and self.provider.function.rpartition(":")[0]

    @property
    def files(self) -> list[Path]:
        names = [self.codebook_file or self.task.output_schema, self.source_file]
        if self.provider.kind != "local":
            names += [self.prompt.system_file, self.prompt.user_file]
            names += [context.path for context in self.prompt.context.values()]
        return [self.folder / name for name in names if name]


@dataclass
class Run:
    name: str
    protocol: Protocol
    folder: Path
    execution: Execution
    sample_size: int | None = None
    seed: int = 0
    ids_file: str | None = None
    draw: int = 0
    scored: bool = False
    """Its answers are a measurement: unusable replies are a finding, and a failed call is none."""
    split: str | None = None
    """The split of the gold set that it codes."""
    texts_file: str | None = None

    @property
    def source_name(self) -> str:
        """What `tuning.protocols` and `validation` call it."""
        return self.protocol.name

    @property
    def label(self) -> str:
        return self.protocol.label

    @property
    def selection(self) -> str:
        if self.split:
            return f"the {self.split} rows of the gold set"
        if self.sample_size:
            return f"a sample of {self.sample_size:,} rows, seed {self.seed}"
        return f"the ids in {self.ids_file}" if self.ids_file else "all rows"


@dataclass
class ImportedRun:
    """Labels made elsewhere. Its `outputs/merged.*` are those of any other run."""

    name: str
    folder: Path
    columns: dict[str, str]
    path: str | None = None
    id_column: str | None = None
    identity: str | None = None
    codebook: str | None = None

    @property
    def source_name(self) -> str:
        return self.name

    label = source_name


@dataclass
class Estimand:
    """An entry of `estimates`."""

    name: str
    settings: EstimateSection
    runs: list[Run | ImportedRun]
    """The first is the reference."""
    placebos: dict[str, Run | ImportedRun]
    """For each run's name, its twin on irrelevant texts."""

    @property
    def has_placebos(self) -> bool:
        return len(self.runs) > 1 or bool(self.placebos)


@dataclass
class Study:
    root: Path
    """The folder of `store/` and `results/`."""
    document: Document
    config: Config
    protocols: dict[str, Protocol] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    imported: dict[str, ImportedRun] = field(default_factory=dict)
    tuned: list[Run | ImportedRun] = field(default_factory=list)
    """In the order of `tuning.protocols`."""
    validated: list[Run | ImportedRun] = field(default_factory=list)
    estimates: dict[str, Estimand] = field(default_factory=dict)
    cells: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each protocol that comes from a grid, its level of each dimension."""

    @cached_property
    def fields(self) -> dict[str, AnswerField]:
        """The answer fields of the study's codebook or schema, with what its protocols add."""
        declared = [answer for protocol in self.protocols.values() for answer in protocol.fields]
        for run in self.imported.values():
            declared += self._own_fields(run).values()
        if self.config.codebook:
            codebook = read_codebook(self.folder / self.config.codebook)
            declared = answer_fields({}, codebook) + declared
        elif self.config.task.output_schema:
            schema = read_schema(self.folder / self.config.task.output_schema)
            declared = answer_fields(schema) + declared
        fields: dict[str, AnswerField] = {}
        for answer in declared:
            known = fields.get(answer.name, answer).extended(answer.labels)
            fields[answer.name] = replace(known, optional=known.optional or answer.optional)
        return fields

    @property
    def field_files(self) -> list[Path]:
        """The files that `fields` is made from."""
        names = [self.config.codebook or self.config.task.output_schema]
        names += [p.codebook_file or p.task.output_schema for p in self.protocols.values()]
        names += [run.codebook for run in self.imported.values()]
        return [self.folder / name for name in dict.fromkeys(names) if name]

    @property
    def gold_files(self) -> list[Path]:
        return [self.folder / path for path in self.config.gold.path] if self.config.gold else []

    @property
    def all_runs(self) -> list[Run | ImportedRun]:
        return [*self.runs.values(), *self.imported.values()]

    def any_run(self, name: str) -> Run | ImportedRun:
        return self.imported.get(name) or self.runs[name]

    def fields_of(self, run: Run | ImportedRun) -> dict[str, AnswerField]:
        if isinstance(run, Run):
            return {answer.name: answer for answer in run.protocol.fields}
        fields = self.fields | self._own_fields(run)
        return {name: fields[name] for name in run.columns if name in fields}

    def _own_fields(self, run: ImportedRun) -> dict[str, AnswerField]:
        own = answer_fields({}, read_codebook(self.folder / run.codebook)) if run.codebook else []
        return {answer.name: answer for answer in own}

    @property
    def folder(self) -> Path:
        """Where the config's paths start."""
        return self.document.path.parent

    @property
    def config_flag(self) -> str:
        """What a suggested command needs in order to find this config."""
        default = self.document.path == self.root / "config" / "config.yaml"
        return "" if default else f" --configfile {quote(str(self.document.path))}"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def input_path(self) -> Path:
        return self.folder / self.config.input.path

    @property
    def attachment_folder(self) -> Path | None:
        attachment = self.config.input.attachment
        return self.folder / attachment.directory if attachment else None

    def data_files(self, runs: Iterable[Run]) -> list[Path]:
        """The files that the requests of these runs are made from."""
        files = [self.input_path, *filter(None, [self.attachment_folder])]
        for run in runs:
            files += run.protocol.files
            files += [self.folder / name for name in (run.ids_file, run.texts_file) if name]
            files += self.gold_files if run.split or run.protocol.examples else []
        return list(dict.fromkeys(files))

    def find_runs(self, names: Iterable[str]) -> list[Run]:
        """The runs with these names, or all for none. `GROUP` stands for every `GROUP/NAME`."""
        found: dict[str, Run] = {}
        known = [*self.runs, *self.imported]
        for name in names:
            named = {key: run for key, run in self.runs.items() if f"{key}/".startswith(f"{name}/")}
            if not named and name in self.imported:
                raise StudyError(
                    f'"{name}" holds labels made elsewhere, so it has nothing to ask for, approve, '
                    "cancel or retry. To change its labels, edit their table and run snakemake."
                )
            if not named:
                raise StudyError(f'There is no run "{name}". {suggest(name, known)}')
            found |= named
        return list((found or self.runs).values())
