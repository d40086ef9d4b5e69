"""The sections of the config that measure a coding: gold, tuning and comparisons."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from rubricate.study.document import Section
from rubricate.study.provider import Execution
from rubricate.study.sections import Name, Names, TableFile


class GoldSection(TableFile):
    """Human labels for some of the input's rows."""

    path: Names = []
    """The table of labels, or a list of tables. Left out, the columns are in the input, blank
    where a row has no label."""
    id_column: str | None = None
    """The column of the input's ids. By default named as in the input, or `record_id`."""
    columns: dict[Name, str] = {}
    """`{answer field: column}` of final labels. They overrule those of `coders`."""
    coders: dict[Name, Names] = {}
    """`{answer field: [columns]}` of each coder's own labels."""
    coder_column: str | None = None
    """For a table with a row for each id and coder: the column of coders' names. `columns` then
    hold that coder's labels, and are final where the name is `adjudicated`."""
    settle: Literal["majority", "unanimous"] = "majority"
    """What the coders' labels need where there is no final one. Other rows are listed as
    unsettled."""
    split: dict[str, NonNegativeFloat] = {"dev": 0.6, "test": 0.4}
    """The share of rows in each split. A row keeps the split that it is first given."""
    split_column: str | None = None
    """The column that names each row's split, in place of `split`."""
    stratify: bool = True
    """Keep the shares within each label of the first gold field that has categories."""
    seed: int | None = None
    """The seed of the split. By default `evaluation.random_seed`."""
    holdout: str = "test"
    """The split that only `validation` and estimates may use."""
    sampling: Literal["random"] | None = None
    """`random` declares the rows a simple random sample of the input. Estimates need this or
    `probability_column`."""
    probability_column: str | None = None
    """The column of each row's chance of being drawn. Scores are weighted by its inverse."""
    tolerance: dict[str, NonNegativeFloat] = {}
    """`{numeric field: distance}` from the gold value within which an answer is right."""
    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.2
    """How far the model may trail a coder in the alternative annotator test: 0.2 for experts,
    0.15 for skilled coders, 0.1 for crowd workers."""

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *self.coders]))

    @property
    def named_columns(self) -> list[str]:
        """All that are read, but for the ids."""
        return [
            *self.columns.values(),
            *(column for several in self.coders.values() for column in several),
            *filter(None, [self.coder_column, self.split_column, self.probability_column]),
        ]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set
        if not self.fields:
            raise ValueError("name the labels, as in `columns: {topic: my_column}`.")
        if abs(sum(self.split.values()) - 1) > 1e-8:
            raise ValueError(
                f"the shares of `split` add up to {sum(self.split.values()):g}, not 1."
            )
        if {"split", "split_column"} <= given:
            raise ValueError("give split or split_column, not both.")
        if self.sampling and self.probability_column:
            raise ValueError("give sampling or probability_column, not both.")
        if not self.split_column and len(self.split) > 1 and self.holdout not in self.split:
            raise ValueError(f"set `holdout` to one of the splits: {', '.join(self.split)}.")
        if self.coder_column and not self.path:
            raise ValueError("coder_column needs a table of its own. Give its `path`.")
        return self


class Tuning(Section):
    """Protocols scored on the same gold rows, to choose one."""

    protocols: Names = []
    """Protocols, or runs of `columns`. By default all of both."""
    split: str = "dev"
    """The gold rows to use. The holdout is refused."""
    execution: Execution = "sync"
    """`batch` is used where the provider has it."""


class Comparison(Section):
    """Two or more runs, joined by id. A bare list of runs may stand for the whole entry."""

    runs: Names
    """Their names."""
    fields: Names = []
    """The answer fields to compare. By default all that the runs share, but for free text."""
    tolerance: dict[str, NonNegativeFloat] = {}
    """`{numeric field: distance}` within which two answers agree."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_list(cls, value: Any) -> Any:
        return {"runs": value} if isinstance(value, list | str) else value

    @field_validator("runs")
    @classmethod
    def _several(cls, runs: list[str]) -> list[str]:
        if len(runs) < 2 or len(set(runs)) < len(runs):
            raise ValueError("list two or more runs, each once.")
        return runs
