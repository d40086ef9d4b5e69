"""A codebook, and the prompt text and schema that it yields."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator

from rubricate.study.document import Section, read_document
from rubricate.study.sections import Names

Type = Literal["nominal", "ordinal", "multi", "boolean", "integer", "number", "text"]
Lowercase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

ASKS_FOR = {
    "nominal": "exactly one of these labels",
    "ordinal": "exactly one of these labels, which are in order",
    "multi": "a list of every label below that applies, which may be empty",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "text": "text",
}
EXPLANATIONS = {
    "evidence": "The words of the row that decide the coding, quoted exactly.",
    "rationale": "One sentence on why the coding fits.",
}


def fold(label: str) -> str:
    """The form in which two spellings of one label are equal."""
    return " ".join(label.split()).casefold()


class Category(Section):
    """One label of a variable. A bare label may stand for the whole entry."""

    label: str
    """What the results hold. `yes`, `no` and `007` stay text."""
    definition: str = ""
    """When the label applies."""
    include: Names = []
    """Cases that belong here."""
    exclude: Names = []
    """Cases that do not."""
    examples: Names = []
    """Texts that belong here."""
    counterexamples: Names = []
    """Near misses."""

    def render(self) -> str:
        details = {
            "Includes": "; ".join(self.include),
            "Excludes": "; ".join(self.exclude),
            "Examples": " | ".join(self.examples),
            "Not this label": " | ".join(self.counterexamples),
        }
        head = ": ".join(filter(None, [f"- {self.label}", self.definition.strip()]))
        return "\n".join([head, *(f"  {name}: {text}" for name, text in details.items() if text)])

    def gist(self) -> str:
        """What the category is about, for a model that cannot follow an exclusion."""
        about = " ".join(filter(None, [self.definition.strip(), *self.include, *self.examples]))
        return ": ".join(filter(None, [self.label, about]))


class Variable(Section):
    """One thing to code. It becomes a column of the results."""

    type: Annotated[Type, Lowercase] = "nominal"
    """`ordinal` ranks labels in the order given; `multi` allows several."""
    definition: str = Field(
        default="", validation_alias=AliasChoices("definition", "description", "question")
    )
    """What to decide."""
    categories: list[Category] = []
    """The labels of a `nominal`, `ordinal` or `multi` variable."""
    minimum: float | None = Field(default=None, validation_alias=AliasChoices("minimum", "min"))
    """The lowest `integer` or `number`."""
    maximum: float | None = Field(default=None, validation_alias=AliasChoices("maximum", "max"))
    """The highest."""
    optional: bool = False
    """The model may answer null. Where people would too, they write `null` in the gold table."""

    @field_validator(
        "categories", mode="before", json_schema_input_type=list[Category | str] | dict[str, str]
    )
    @classmethod
    def _expand_bare_labels(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return [{"label": label, "definition": text} for label, text in value.items()]
        if isinstance(value, list):
            return [{"label": item} if isinstance(item, str) else item for item in value]
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        folded = [fold(label) for label in self.labels]
        if self.type not in ("nominal", "ordinal", "multi"):
            if folded:
                raise ValueError(f"a variable of type {self.type} has no categories. Remove them.")
        elif len(folded) < (1 if self.type == "multi" else 2):
            raise ValueError("list at least two categories, or choose another `type`.")
        if "" in folded:
            raise ValueError("a label is blank. Give it a name.")
        if twice := [label for label in self.labels if folded.count(fold(label)) > 1]:
            raise ValueError(f'the label "{twice[-1]}" stands twice, letter case aside. Keep one.')
        if self.bounds and self.type not in ("integer", "number"):
            raise ValueError("only an integer or a number has a minimum and a maximum.")
        if len(self.bounds) == 2 and self.bounds["minimum"] > self.bounds["maximum"]:
            raise ValueError("the minimum is above the maximum. Swap them.")
        return self

    @property
    def labels(self) -> list[str]:
        return [category.label for category in self.categories]

    @property
    def bounds(self) -> dict[str, float]:
        given = {"minimum": self.minimum, "maximum": self.maximum}
        return {
            name: int(bound) if bound.is_integer() else bound
            for name, bound in given.items()
            if bound is not None
        }

    def json_schema_of_answer(self) -> dict[str, Any]:
        choice = {"type": "string", "enum": self.labels}
        schema: dict[str, Any]
        if self.type == "multi":
            schema = {"type": "array", "items": choice}
        elif self.categories:
            schema = choice
        else:
            schema = {"type": "string" if self.type == "text" else self.type, **self.bounds}
        return {"anyOf": [schema, {"type": "null"}]} if self.optional else schema

    def render(self, name: str) -> str:
        limits = "".join(f", {name} {bound}" for name, bound in self.bounds.items())
        null = ", or null if the row does not say" if self.optional else ""
        lines = [
            f"Variable: {name}",
            self.definition.strip(),
            f"Answer with {ASKS_FOR[self.type]}{limits}{null}{':' if self.categories else '.'}",
            *(category.render() for category in self.categories),
        ]
        return "\n".join(filter(None, lines))


class Codebook(Section):
    """What to code in each row."""

    name: str = ""
    """The codebook's title."""
    version: str = ""
    """Your own name for this edition. The model does not see it."""
    unit: str = ""
    """What one row is, such as `the title of a bill`."""
    instructions: str = ""
    """Rules that hold for all variables."""
    evidence: bool = False
    """Ask first for a quotation that supports the coding, in a column `evidence`."""
    rationale: bool = False
    """Ask first for a one-sentence reason, in a column `rationale`."""
    variables: dict[str, Variable] = Field(min_length=1)
    """By name, in the order in which the model answers."""

    @property
    def asked(self) -> dict[str, Variable]:
        """The variables, after the explanations: a reason given afterwards explains nothing."""
        explanations = {
            name: Variable(type="text", definition=definition)
            for name, definition in EXPLANATIONS.items()
            if getattr(self, name)
        }
        return explanations | self.variables

    def reversed(self) -> Self:
        variables = {
            name: variable.model_copy(update={"categories": variable.categories[::-1]})
            for name, variable in self.variables.items()
        }
        return self.model_copy(update={"variables": variables})

    def json_schema_of_answer(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {name: item.json_schema_of_answer() for name, item in self.asked.items()},
            "required": list(self.asked),
            "additionalProperties": False,
        }

    def render(self) -> str:
        header = [
            self.name and f"Codebook: {self.name}",
            self.unit and f"Each row is: {self.unit}",
        ]
        blocks = [
            "\n".join(filter(None, header)),
            self.instructions.strip(),
            *(variable.render(name) for name, variable in self.asked.items()),
        ]
        return "\n\n".join(filter(None, blocks))


def read_codebook(path: Path) -> Codebook:
    return read_document(path).parse(Codebook)
