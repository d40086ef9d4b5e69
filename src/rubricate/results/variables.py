"""Column names as Stata and SPSS allow them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class Naming:
    longest_name: int
    longest_label: int  # in bytes
    reserved: str  # a regular expression for whole names


STATA = Naming(
    32,
    80,
    # Stata's own words and Mata's, which pandas also turns down.
    "aggregate|array|boolean|break|byte|case|catch|class|colvector|complex|const|continue|default"
    "|delegate|delete|do|double|else|eltypedef|end|enum|explicit|export|external|float|for|friend"
    "|function|global|goto|if|in|inline|int|local|long|NULL|pragma|protected|quad|rowvector|short"
    r"|typedef|typename|virtual|using|with|strL|str\d*",
)
SPSS = Naming(64, 255, "(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with")


def variable_names(names: Sequence[str], naming: Naming) -> list[str]:
    """Allowed names, unique in any letter case. A name that is allowed already is kept."""
    chosen: dict[str, str] = {}
    taken = set()
    for name in sorted(names, key=lambda name: allowed(name, naming) != name):
        stem = new = allowed(name, naming)
        numbers = count(2)
        while new.lower() in taken:
            ending = f"_{next(numbers)}"
            new = stem[: naming.longest_name - len(ending)] + ending
        chosen[name] = new
        taken.add(new.lower())
    return [chosen[name] for name in names]


def allowed(name: str, naming: Naming) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    name = re.sub(r"[^A-Za-z0-9_]+", "_", letters).strip("_")
    if not name[:1].isalpha() or re.fullmatch(naming.reserved, name):
        name = f"v_{name}"
    return name[: naming.longest_name].rstrip("_")


def variable_label(name: str, naming: Naming) -> str:
    """The column's own name; three dots show where a very long one is cut."""
    text = name.encode()
    if len(text) <= naming.longest_label:
        return name
    return text[: naming.longest_label - 3].decode(errors="ignore") + "..."
