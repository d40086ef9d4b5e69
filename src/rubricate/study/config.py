"""The typed definition of `config.yaml`: it yields validation, the editor schema and the docs."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from rubricate.study.document import JsonObject, Section, typed
from rubricate.study.estimating import CategoryOrder, EstimateSection
from rubricate.study.measuring import Comparison, GoldSection, Tuning
from rubricate.study.provider import Execution, Provider
from rubricate.study.sections import Name, Names, TableFile, as_list
from rubricate.study.sharing import Sharing


class Project(Section):
    """What the study is called in reviews and reports."""

    name: str = ""
    """The study's title."""
    description: str = ""
    """What the coding is for."""


class FieldLimit(Section):
    """The longest text that a sent field may hold."""

    max_characters: PositiveInt | None = None
    """The limit, in characters."""
    overflow: Literal["error", "truncate"] = "error"
    """Refuse a longer cell, or send its start and record the cut."""


class AttachmentColumn(Section):
    """One PNG, JPEG or PDF file for each row."""

    column: str
    """The column of file names."""
    directory: str = "."
    """The folder that holds the files. A name cannot leave it."""


class Input(TableFile):
    """The table to code."""

    path: str
    """The table, or a folder of text files."""
    id_column: str | None = None
    """The column of unique ids. Without one, ids are made from each row's sent fields."""
    fields_sent: dict[str, str] = {}
    """`{name in prompts: column}`. Only these cells leave the machine."""
    columns_preserved: Names = []
    """Columns copied to the results and never sent."""
    required_fields: Names = []
    """Sent fields in which an empty cell is an error."""
    missing_required: Literal["error"] = "error"
    """Accepted for kllm-batch projects."""
    field_limits: dict[str, FieldLimit] = {}
    """A length limit for a sent field."""
    duplicates: Literal["error", "share", "keep_first"] = "error"
    """Rows with equal content are refused, share one answer, or are dropped but for the first
    (equal ids too) and listed."""
    attachment: AttachmentColumn | None = None
    """A file sent with each row. It may stand in for `fields_sent`."""

    @property
    def has_plain_ids(self) -> bool:
        """An id that is made from a text would let a reader confirm a guess at that text."""
        return bool(self.id_column) and self.id_column not in self.fields_sent.values()

    @field_validator("fields_sent", mode="before", json_schema_input_type=dict[str, str] | Names)
    @classmethod
    def _name_after_columns(cls, value: Any) -> Any:
        value = as_list(value)
        return {str(column): column for column in value} if isinstance(value, list) else value


class ContextFile(Section):
    """A file placed in the user prompt as `${NAME_json}`, or `${NAME_text}` if it is text."""

    path: str
    """The file."""
    format: Literal["auto", "csv", "json", "yaml", "text"] = "auto"
    """By default the suffix decides. Any table counts as `csv`."""


class Prompt(Section):
    """The words around each row. Whatever is left out has a default."""

    system_file: str | None = None
    """The system prompt, sent as it is but for `${codebook}`."""
    user_file: str | None = None
    """The user prompt, with `${codebook}`, `${records_json}`, `${field_NAME}` and context."""
    context: dict[str, ContextFile] = {}
    """Files that become placeholders."""
    version: str = ""
    """Your own name for this wording, copied to the results."""


class Task(Section):
    """The shape of requests and replies."""

    output_schema: str | None = None
    """A JSON schema of one row's answer, in place of a codebook."""
    rows_per_request: PositiveInt = 1
    """How many rows share a request."""
    max_input_tokens: PositiveInt | None = None
    """Refuse to start if a request is estimated to be longer."""
    max_output_tokens: PositiveInt = 1000
    """The limit on a reply, reasoning included."""
    max_attempts: PositiveInt = 3
    """How often a row is asked for before it counts as failed."""
    reply: Literal["json", "label"] = "json"
    """`label` asks for one bare label, for models without structured output."""


class Grid(Section):
    """Settings to vary. Each combination is a protocol, and the first is the reference."""

    provider: Names = []
    """Providers."""
    prompt: dict[Name, Prompt] = {}
    """`{name: keys of prompt}`. An empty entry is the protocol's own prompt."""
    options: Annotated[dict[str, list[Any]], AfterValidator(typed)] = {}
    """`{option: [values]}`, such as `{temperature: [0, 1]}`."""
    category_order: Annotated[list[CategoryOrder], BeforeValidator(as_list)] = []
    """`[as_given, reversed]`."""


class ProtocolSection(Section):
    """One way of coding: a provider, and whatever differs from the study's settings."""

    provider: str | None = None
    """May be left out if the study has one provider."""
    label: str | None = None
    """The name shown in tables."""
    codebook: str | None = None
    """Replaces the study's codebook."""
    prompt: Prompt = Field(default_factory=Prompt)
    """Overrides keys of `prompt`."""
    task: Task = Field(default_factory=Task)
    """Overrides keys of `task`."""
    options: JsonObject = {}
    """Overrides keys of the provider's `options`."""
    replicates: PositiveInt = 1
    """Answers for each row. The most frequent one wins."""
    examples: Names = []
    """Ids of dev rows to show with their gold labels. No protocol is scored on these rows."""
    version: str | None = None
    """A stored version, by the start of its fingerprint as `rubricate status` lists it. It stands
    for the model, codebook, prompts and options."""
    category_order: CategoryOrder = "as_given"
    """The order in which the model sees the codebook's categories."""
    grid: Grid | None = None
    """Makes this a set of protocols, `NAME.CELL`, and a run of it a set of runs, `RUN/CELL`."""


class RunSection(Section):
    """A protocol applied to all rows, a sample or a list; or labels that were made elsewhere."""

    protocol: str | None = None
    """May be left out if the study has one protocol."""
    sample_size: PositiveInt | None = None
    """Code the rows with the smallest hash of seed and id, which survives edits to the table."""
    seed: int | None = None
    """The sample's seed. By default `evaluation.random_seed`."""
    ids_file: str | None = None
    """Code the ids in this file, one to a line."""
    texts_file: str | None = None
    """For an estimate's `placebo`: send these texts in turn, in place of the rows' own. A table
    with the sent columns, or a `.txt` file with one text to a line."""
    draw: NonNegativeInt = 0
    """A new number asks afresh, where the store already has an answer."""
    execution: Execution | None = None
    """By default `batch` for all rows, where the provider has it, and else `sync`."""
    shards: Annotated[int, Field(ge=1, le=1000)] = 1
    """Jobs that share the rows, on a free provider. The number may change at any time."""
    columns: dict[str, str] = {}
    """`{answer field: column}` of labels made elsewhere, in place of a protocol."""
    path: str | None = None
    """The table that holds `columns`. By default the input."""
    id_column: str | None = None
    """That table's column of ids. By default named as in the input."""
    codebook: str | None = None
    """The codebook that `columns` were made with, if it is not the study's."""
    identity: str | None = None
    """The fingerprint of `columns`. A replication package sets it, since it moves their table."""


class Budget(Section):
    """A cap on all that the study spends, over all runs and approvals."""

    max_usd: Annotated[float, Field(ge=0)] | None = None
    """The cap, in US dollars."""
    max_estimated_usd: PositiveFloat | None = None
    """kllm-batch's name for it. The lower of the two holds."""

    @property
    def cap(self) -> float | None:
        caps = (self.max_usd, self.max_estimated_usd)
        return min((cap for cap in caps if cap is not None), default=None)


class Evaluation(Section):
    """A quick score of each run against columns of the input."""

    random_seed: int = 42
    """The default seed of samples."""
    gold_columns: dict[str, str] = {}
    """`{answer field: column}`, scored in `run_summary.json`."""


class Output(Section):
    """What the merged table holds, and its formats."""

    include_input_columns: bool = True
    """`false` leaves sent and preserved columns out."""
    formats: Annotated[list[Literal["xlsx", "dta", "sav"]], BeforeValidator(as_list)] = []
    """Also write `merged` for Excel, Stata or SPSS."""
    write_parquet: bool = True
    """Accepted for kllm-batch projects; Parquet is always written."""
    write_csv: bool = True
    """Accepted for kllm-batch projects; CSV is always written."""
    runs_directory: str = "runs"
    """Accepted for kllm-batch projects; runs are always in `results/runs`."""


class Config(Section):
    """A study. Paths are relative to the config file."""

    version: Annotated[int, Field(ge=1, le=1)] = 1
    """The version of this format."""
    project: Project = Field(default_factory=Project)
    input: Input
    codebook: str | None = None
    """The codebook file. It, or `task.output_schema`, is required."""
    prompt: Prompt = Field(default_factory=Prompt)
    task: Task = Field(default_factory=Task)
    providers: dict[Name, Provider] = {}
    """The models, by a name of your choice."""
    protocols: dict[Name, ProtocolSection] = {}
    """By default, one for each provider."""
    runs: dict[Name, RunSection] = {}
    """By default, one over all rows for each protocol, or none if the study has `tuning`."""
    comparisons: dict[Name, Comparison] = {}
    """Runs to compare, by a name of your choice."""
    gold: GoldSection | None = None
    """Human labels."""
    tuning: Tuning | None = None
    """Protocols to score on the dev rows of the gold set."""
    validation: Names = []
    """Protocols, or runs of `columns`, to score on the holdout. Naming one locks it."""
    estimates: dict[Name, EstimateSection] = {}
    """What the study estimates, by a name of your choice."""
    sharing: Sharing = Field(default_factory=Sharing)
    budget: Budget = Field(default_factory=Budget)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    output: Output = Field(default_factory=Output)

    @field_validator("providers", mode="before")
    @classmethod
    def _kind_defaults_to_name(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {
            name: {"kind": name} | (entry or {}) if not entry or isinstance(entry, dict) else entry
            for name, entry in value.items()
        }
