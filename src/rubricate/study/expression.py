"""The expressions within a formula. They are interpreted here, and never given to Python."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from rubricate.errors import StudyError, listed, suggest
from rubricate.study.labels import matcher, spelling

MATHS = {
    name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
}
FUNCTIONS = ("I", "C", "center", "scale", *MATHS)
ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    **dict.fromkeys([ast.BitAnd, ast.And], np.logical_and),
    **dict.fromkeys([ast.BitOr, ast.Or], np.logical_or),
    **dict.fromkeys([ast.Invert, ast.Not], np.logical_not),
}
COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
TRUTH = {"false": "0", "true": "1"}
QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]*)`""")


@dataclass(frozen=True)
class Labels:
    """Positions in `levels`, -1 where missing; or for sets, rows by levels, NaN where missing."""

    codes: np.ndarray
    levels: tuple[Any, ...]
    ordered: bool = False
    reference: int = 0

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, codes=self.codes[rows])

    @property
    def names(self) -> list[str]:
        return [spelling(level) for level in self.levels]

    def position(self, label: Any) -> int:
        try:
            return matcher({name: at for at, name in enumerate(self.names)})(spelling(label))
        except KeyError:
            hint = suggest(spelling(label), self.names)
            raise StudyError(f'"{spelling(label)}" is not one of its values. {hint}') from None

    def mapped(self, values: Any) -> np.ndarray:
        """One number for each level, as one for each row."""
        return np.append(values, np.nan)[self.codes]

    def indicator(self, level: int) -> np.ndarray:
        if self.codes.ndim == 2:
            return self.codes[:, level]
        return self.mapped(np.arange(len(self.levels)) == level)

    def indicators(self) -> dict[str, np.ndarray]:
        return {name: self.indicator(level) for level, name in enumerate(self.names)}


Values = np.ndarray | Labels
Data = Mapping[str, Values]


def is_missing(values: Values) -> np.ndarray:
    if not isinstance(values, Labels):
        return np.isnan(values)
    return values.codes < 0 if values.codes.ndim == 1 else np.isnan(values.codes[:, 0])


def as_labels(values: Values) -> Labels:
    if isinstance(values, Labels):
        return values
    levels = np.unique(values[~np.isnan(values)])
    codes = np.where(np.isnan(values), -1, np.searchsorted(levels, values))
    return Labels(codes, tuple(levels.tolist()), ordered=True)


def as_number(values: Any) -> np.ndarray:
    """Labels and quoted text count as numbers only if they are spelled as such."""
    if isinstance(values, Labels):
        try:
            if values.codes.ndim == 1:
                return values.mapped(
                    [float(TRUTH.get(name.lower(), name)) for name in values.names]
                )
        except ValueError:
            pass
        test = f"NAME == '{values.names[0]}'" if values.names else "NAME == 'LABEL'"
        test = test if values.codes.ndim == 1 else f"'{values.names[0]}' in NAME"
        raise StudyError(f"it needs a number, and has labels. Pick one, as in I({test}).")
    if isinstance(values, list):
        raise StudyError("a list can only follow `in`.")
    try:
        return np.asarray(values, float)
    except (ValueError, OverflowError):
        raise StudyError(f"it needs a number, and has {values!r}.") from None


Compiled = Callable[[Data, int], Any]


class Expression:
    """Reading one refuses all but names, constants, arithmetic, comparisons and `FUNCTIONS`."""

    def __init__(self, text: str, is_name: bool = False) -> None:
        self.text, self.names = text, list[str]()
        self._quoted: dict[str, str] = {}
        tree = ast.Name(text) if is_name else ast.parse(self._unquoted(text), mode="eval").body
        self._compiled = self._compile(tree)
        if not self.names:
            raise StudyError(f"{text} names no column. Remove it.")

    def evaluate(self, data: Data, rows: int) -> Values:
        """`center` and `scale` go by the first `rows` rows."""
        try:
            return self._compiled(data, rows)
        except StudyError as error:
            raise StudyError(f"{self.text}: {error}") from None

    def _unquoted(self, text: str) -> str:
        def alias(found: re.Match[str]) -> str:
            if found[1] is None:
                return found[0]
            self._quoted[name := f"__quoted_{len(self._quoted)}"] = found[1]
            return name

        return QUOTED.sub(alias, text)

    def _compile(self, node: ast.expr) -> Compiled:
        def applied(function: Callable[..., Any], *parts: ast.expr) -> Compiled:
            compiled = [self._compile(part) for part in parts]
            return lambda data, rows: function(*(part(data, rows) for part in compiled))

        match node:
            case ast.Name(id=alias):
                self.names.append(name := self._quoted.get(alias, alias))
                return lambda data, _: data[name]
            case ast.Constant(value=str() | int() | float() as value):
                return lambda *_: value
            case ast.List(elts=items) | ast.Tuple(elts=items) if items:
                return applied(lambda *values: list(values), *items)
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                return applied(_numeric(ARITHMETIC[type(op)]), left, right)
            case ast.UnaryOp(sign, operand) if type(sign) in ARITHMETIC:
                return applied(_numeric(ARITHMETIC[type(sign)]), operand)
            case ast.BoolOp(word, parts):
                return applied(lambda *v: reduce(_numeric(ARITHMETIC[type(word)]), v), *parts)
            case ast.Compare(left, [ast.In()], [right]):
                return applied(_is_in, left, right)
            case ast.Compare(left, [ast.NotIn()], [right]):
                return applied(lambda *values: 1 - _is_in(*values), left, right)
            case ast.Compare(left, [test], [right]) if type(test) in COMPARISONS:
                return applied(lambda a, b: _compare(COMPARISONS[type(test)], a, b), left, right)
            case ast.Call(ast.Name("C"), [argument, *rest], []) if len(rest) <= 1:
                return applied(_categorical, argument, *map(_reference, rest))
            case ast.Call(ast.Name("I"), [argument], []):
                return self._compile(argument)
            case ast.Call(ast.Name("center" | "scale" as name), [argument], []):
                inner = self._compile(argument)
                return lambda data, rows: _standardised(inner(data, rows), rows, name == "scale")
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [argument], []) if (
                name in MATHS
            ):
                return applied(_numeric(MATHS[name]), argument)
        raise StudyError(
            f"{self.text} is not allowed. A formula holds columns, arithmetic, single "
            f"comparisons, `and`, `or`, `not`, and the functions {', '.join(FUNCTIONS)}."
        )


def _reference(node: ast.expr) -> ast.expr:
    """patsy and formulaic wrap the reference level in a call."""
    match node:
        case ast.Call(ast.Name("Treatment") | ast.Attribute(ast.Name("contr"), "treatment"), a, k):
            given = [*a, *(keyword.value for keyword in k)]
            return given[0] if len(given) == 1 else node
    return node


def _numeric(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    def apply(*operands: Any) -> np.ndarray:
        numbers = [as_number(operand) for operand in operands]
        missing = reduce(np.logical_or, map(np.isnan, numbers))
        with np.errstate(all="ignore"):
            result = np.where(missing, np.nan, function(*numbers))
        if (faulty := ~np.isfinite(result) & ~missing).any():
            first = [f"{np.broadcast_to(n, faulty.shape)[faulty][0]:g}" for n in numbers]
            raise StudyError(
                f"it has no finite value in {faulty.sum():,} rows, as for {listed(first)}. "
                "Change the formula or those cells."
            )
        return result

    return apply


def _compare(test: Callable[..., Any], a: Any, b: Any) -> np.ndarray:
    if isinstance(b, Labels) and not isinstance(a, Labels):
        return _compare(lambda x, y: test(y, x), b, a)
    constant = not isinstance(b, Labels | list) and not np.ndim(b)
    if not (isinstance(a, Labels) and a.codes.ndim == 1 and constant):
        return _numeric(test)(a, b)
    label = b.item() if isinstance(b, np.ndarray) else b
    if a.ordered or test(0, 1) == test(1, 0):
        return a.mapped(test(np.arange(len(a.levels)), a.position(label)))
    if isinstance(label, str):
        return a.mapped(test(np.array(a.names), label))
    return _numeric(test)(a, b)


def _is_in(a: Any, b: Any) -> np.ndarray:
    if isinstance(b, Labels) and b.codes.ndim == 2 and isinstance(a, str | int | float):
        return b.indicator(b.position(a))
    if not isinstance(b, list):
        raise StudyError("`in` takes a list, or an answer field of type multi.")
    return reduce(np.maximum, (_compare(np.equal, a, item) for item in b))


def _categorical(values: Any, reference: Any = None) -> Labels:
    labels = values if isinstance(values, Labels) else as_labels(as_number(values))
    if reference is None:
        return labels
    if not isinstance(reference, str | int | float):
        raise StudyError("give the reference as one value, as in C(party, 'Democrat').")
    return replace(labels, reference=labels.position(reference))


def _standardised(values: Any, rows: int, scale: bool) -> np.ndarray:
    numbers = np.atleast_1d(as_number(values))
    present = numbers[:rows][~np.isnan(numbers[:rows])]
    if len(present) < 2:
        return numbers
    return _numeric(np.divide)(numbers - present.mean(), present.std(ddof=1) if scale else 1)
