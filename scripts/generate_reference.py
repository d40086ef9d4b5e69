"""Write the configuration reference, and the schemas for editors, from the typed definition."""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from rubricate.study.codebook import Codebook
from rubricate.study.config import Config
from rubricate.study.document import Section

ROOT = Path(__file__).parents[1]
INTRODUCTION = """# Configuration

A study is `config.yaml`, a codebook and a table. Only `input`, a codebook or schema, and one
provider are required. Paths are relative to the config file, and `rubricate check` reports every
problem at once. Values such as `yes`, `no` and `007` stay text.

```yaml
input: {path: data/texts.csv, id_column: id, fields_sent: {text: text}}
codebook: codebook.yaml
providers:
  openai: {model: gpt-6-luna}
```

For completion in an editor, point it at `workflow/schemas/config.schema.json` and
`codebook.schema.json`. This page is made by `scripts/generate_reference.py`.
"""


def sections_in(annotation: Any, path: str) -> Iterator[tuple[str, type[Section]]]:
    if get_origin(annotation) is None and isinstance(annotation, type):
        if issubclass(annotation, Section):
            yield path, annotation
        return
    suffix = {dict: ".NAME", list: "[]"}.get(get_origin(annotation), "")
    for argument in get_args(annotation):
        yield from sections_in(argument, path + suffix)


def places(model: type[Section], path: str = "") -> dict[type[Section], str]:
    """Each kind of section, at the first place where it stands."""
    found = {model: path}
    for name, field in model.model_fields.items():
        for place, section in sections_in(field.annotation, f"{path}.{name}".lstrip(".")):
            found |= {kind: at for kind, at in places(section, place).items() if kind not in found}
    return found


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def descriptions(model: type[Section]) -> dict[str, str]:
    """pydantic can read these too, but would then do so in every command."""
    found = {}
    for parent in reversed(model.__mro__[: model.__mro__.index(Section)]):
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(parent))).body
        for key, below in pairwise(definition.body):
            if isinstance(key, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[key.target.id] = one_line(below.value.value)
    for name, field in model.model_fields.items():
        for _, section in sections_in(field.annotation, ""):
            found.setdefault(name, one_line(section.__doc__))
    return found


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default()
    empty = value in (None, "", [], {}) or field.default_factory
    return "" if empty else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def tables(model: type[Section], title: str) -> Iterator[str]:
    for section, path in places(model).items():
        yield f"### `{path}`" if path else f"## {title}"
        yield one_line(section.__doc__)
        said = descriptions(section)
        rows = [
            f"| `{name}` | {default(field)} | {said.get(name, '').replace('|', '&#124;')} |"
            for name, field in section.model_fields.items()
        ]
        yield "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])


class WithShortForms(GenerateJsonSchema):
    def list_schema(self, schema: Any) -> dict[str, Any]:
        """One name may stand for a list of one."""
        listed = super().list_schema(schema)
        is_of_names = listed["items"].get("type") == "string"
        return {"anyOf": [listed, listed["items"]]} if is_of_names else listed


def schema(model: type[Section]) -> str:
    whole = model.model_json_schema(schema_generator=WithShortForms)
    for section in places(model):
        part = whole if section is model else whole["$defs"][section.__name__]
        for name, text in descriptions(section).items():
            part["properties"].get(name, {})["description"] = text
    if model is Config:
        # A provider's kind defaults to its name, and a comparison may be just its runs.
        del whole["$defs"]["Provider"]["required"]
        whole["$defs"]["Comparison"]["type"] = ["object", "array"]
    return json.dumps(whole, indent=1) + "\n"


def generated() -> dict[Path, str]:
    blocks = [
        INTRODUCTION.strip(),
        *tables(Config, "config.yaml"),
        *tables(Codebook, "The codebook"),
    ]
    return {
        ROOT / "config/README.md": "\n\n".join(blocks) + "\n",
        ROOT / "workflow/schemas/config.schema.json": schema(Config),
        ROOT / "workflow/schemas/codebook.schema.json": schema(Codebook),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
