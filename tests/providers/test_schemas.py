import copy
import json
from enum import Enum
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field
from standin.rules import check_schema

from rubricate.errors import StudyError
from rubricate.providers.schemas import anthropic_schema, openai_format


class Tone(Enum):
    WARM = "warm"
    COLD = "cold"


class Person(BaseModel):
    kind: Literal["person"]
    name: str = Field(max_length=20)


class Firm(BaseModel):
    kind: Literal["firm"]
    tone: Tone


class Row(BaseModel):
    minimum: int = Field(ge=1, le=5, description="Lowest score")
    tone: Tone = Field(description="Overall")
    actors: list[Annotated[Person | Firm, Field(discriminator="kind")]] = Field(min_length=2)
    span: tuple[int, int]
    note: str = ""
    year: int | None = None


class Tree(BaseModel):
    children: list["Tree"]


class Counts(BaseModel):
    counts: dict[str, int]


ROW = {
    "minimum": 2,
    "tone": "warm",
    "actors": [{"kind": "person", "name": "A"}, {"kind": "firm", "tone": "cold"}],
    "span": [1, 2],
    "note": "",
    "year": None,
}
ADAPT = {"openai": lambda schema: openai_format(schema)["schema"], "anthropic": anthropic_schema}


@pytest.mark.parametrize("vendor", ADAPT)
def test_a_pydantic_schema_inside_a_pack_is_adapted(vendor):
    results = {"type": "array", "items": Row.model_json_schema()}
    pack = {"type": "object", "properties": {"results": results}, "required": ["results"]}
    original = copy.deepcopy(pack)
    adapted = ADAPT[vendor](pack)
    check_schema(adapted, vendor)
    assert pack == original

    def takes(**changes):
        return jsonschema.Draft202012Validator(adapted).is_valid({"results": [ROW | changes]})

    assert takes()
    assert not takes(tone="hot")
    assert not takes(actors=[{"kind": "firm", "tone": "hot"}] * 2)
    assert takes(note=None) == (vendor == "openai")
    properties = adapted["properties"]["results"]["items"]["properties"]
    assert list(properties) == list(Row.model_fields)
    if vendor == "openai":
        assert not takes(minimum=7)
    else:
        assert (
            properties["minimum"]["description"] == 'Lowest score\n\n{"maximum": 5, "minimum": 1}'
        )


def test_what_a_subset_cannot_express_is_never_narrowed_silently():
    check_schema(ADAPT["openai"](Tree.model_json_schema()), "openai")
    loose = openai_format(Counts.model_json_schema())
    assert (loose["strict"], json.dumps(loose["schema"])) == (
        False,
        json.dumps(Counts.model_json_schema()),
    )
    for model, cause in ((Tree, "contains itself"), (Counts, "not listed")):
        with pytest.raises(StudyError, match=cause):
            anthropic_schema(model.model_json_schema())
