"""The sections of the config that estimate something, and that vary a protocol."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from rubricate.study.document import Section
from rubricate.study.sections import Names

CategoryOrder = Literal["as_given", "reversed"]
KINDS = ("share", "mean", "formula")


class EstimateSection(Section):
    """Shares, a mean or a regression, corrected for the model's errors by the gold set."""

    run: Names = []
    """The run whose labels are used. May be left out if the study has one. A run of a `grid`, or
    a list of runs, also gives the robustness tables, with the first as the reference."""
    share: str | None = None
    """The answer field whose categories are counted."""
    mean: str | None = None
    """The numeric or boolean answer field to average."""
    formula: str | None = None
    """A regression on answer fields and columns of the input, such as
    `I(topic == 'education') ~ party + year`."""
    by: Names = []
    """Columns of the input that group a share or a mean."""
    method: Literal["stratified", "difference"] = "stratified"
    """For shares. `difference` is LLMRcontent's, whose interval is often too narrow."""
    family: Literal["ols", "logit"] = "ols"
    """For a formula."""
    cluster: str | None = None
    """For a mean or a formula: the column of the input within which rows are not independent."""
    reliance: Literal["full", "tuned"] = "full"
    """For a mean or a formula. `tuned` gives the labels of a weak model less weight (PPI++)."""
    level: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """The confidence level."""
    threshold: float = 0
    """For the robustness tables: a conclusion is the side of this value that an estimate is on.
    Differences between groups are always compared with 0."""
    placebo: str | None = None
    """A run of the same protocol with a `texts_file` of irrelevant texts."""

    @property
    def kind(self) -> str:
        return next(key for key in KINDS if getattr(self, key))

    @property
    def columns(self) -> list[str]:
        """Those that sort rows into groups or clusters."""
        return [*self.by, *filter(None, [self.cluster])]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(bool(getattr(self, key)) for key in KINDS) != 1:
            raise ValueError("give one of share, mean and formula.")
        if self.share and self.cluster:
            raise ValueError(
                "a share describes this corpus, and has no clusters. Remove `cluster`, or use a "
                f"formula such as \"I({self.share} == 'LABEL') ~ 1\"."
            )
        foreign = {
            "share": {"family", "reliance"},
            "mean": {"family", "method"},
            "formula": {"by", "method"},
        }
        if misplaced := sorted(foreign[self.kind] & self.model_fields_set):
            raise ValueError(f"`{misplaced[0]}` does not go with `{self.kind}`. Remove it.")
        return self

    @field_validator("run", "by")
    @classmethod
    def _each_once(cls, names: Any) -> Any:
        if len(set(names)) < len(names):
            raise ValueError("a name stands twice. Keep one.")
        return names
