"""A regression formula, and its outcome and design matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, product
from math import prod
from typing import Self

import numpy as np

from rubricate.errors import StudyError
from rubricate.study.expression import Data, Expression, Labels, Values, as_number

INTERCEPT = "Intercept"
MOST_COLUMNS = 200
MOST_CROSSINGS = 12
EXAMPLE = "Write it as in \"I(topic == 'education') ~ party + year\"."

Term = tuple[Expression, ...]
"""The factors that are multiplied. The intercept has none."""


@dataclass
class Matrix:
    y: np.ndarray
    x: np.ndarray
    names: list[str]
    sources: list[set[str]]
    """The variables behind each column."""


@dataclass
class Formula:
    outcome: Expression
    terms: list[Term]

    @classmethod
    def of_mean(cls, name: str) -> Self:
        return cls(Expression(name, is_name=True), [()])

    @classmethod
    def parse(cls, text: str) -> Self:
        """formulaic only splits the text into terms: to fill them in, it would run them as code."""
        import formulaic
        from formulaic.errors import FormulaicError

        try:
            _refuse_explosion(text)
            parsed = formulaic.Formula(text)
            sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
            if not all(isinstance(side, formulaic.SimpleFormula) and side for side in sides):
                raise StudyError(f"a formula is an outcome, `~` and terms. {EXAMPLE}")
            left, right = (
                [
                    tuple(
                        Expression(factor.expr, factor.eval_method.value == "lookup")
                        for factor in term.factors
                        if (factor.expr, factor.eval_method.value) != ("1", "literal")
                    )
                    for term in side or ()
                ]
                for side in sides
            )
        except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
            cause = str(error).partition("\n")[0].partition(" (<")[0].partition(". ")[0].rstrip(".")
            raise StudyError(f"this cannot be read ({cause}). {EXAMPLE}") from None
        if len(left) != 1 or len(left[0]) != 1:
            raise StudyError("a formula has one outcome. Put arithmetic inside I(...).")
        return cls(left[0][0], right)

    @property
    def names(self) -> list[str]:
        factors = [self.outcome, *(factor for term in self.terms for factor in term)]
        return list(dict.fromkeys(name for factor in factors for name in factor.names))

    def matrix(self, data: Data, rows: int) -> Matrix:
        """NaN where a variable is missing. `rows` is as for `Expression.evaluate`."""
        outcome = self.outcome.evaluate(data, rows)
        try:
            y = as_number(outcome)
        except StudyError as error:
            advice = str(error).replace("NAME", self.outcome.names[0])
            raise StudyError(f"{self.outcome.text}: {advice}") from None
        factors = {factor.text: factor for term in self.terms for factor in term}
        values = {text: factor.evaluate(data, rows) for text, factor in factors.items()}
        spanned: list[set[str]] = []
        names, columns, sources = list[str](), list[np.ndarray](), list[set[str]]()
        for term in self.terms:
            texts = {factor.text for factor in term}
            # As in R, a factor drops a level if the term without it is in the model already.
            margins = {text: texts - {text} in spanned for text in texts}
            parts = [list(_columns(f.text, values[f.text], margins[f.text])) for f in term]
            spanned.append(texts)
            spanned += [texts - {text} for text in texts if isinstance(values[text], Labels)]
            if len(names) + prod(map(len, parts)) > MOST_COLUMNS:
                raise _too_many(":".join(factor.text for factor in term))
            for chosen in (backwards[::-1] for backwards in product(*parts[::-1])):
                names.append(":".join(name for name, _ in chosen) or INTERCEPT)
                columns.append(reduce(np.multiply, (c for _, c in chosen), np.ones(len(y))))
                sources.append({name for factor in term for name in factor.names})
        return Matrix(y, np.reshape(columns, (len(columns), len(y))).T, names, sources)


def _refuse_explosion(text: str) -> None:
    """Powers and products of terms are multiplied out in full before they can be counted."""
    from formulaic.parser.algos.tokenize import tokenize

    tokens = [token.token for token in tokenize(text)]
    powers = [after for before, after in pairwise(tokens) if before in ("**", "^")]
    crossed = tokens.count("*") + tokens.count("(") + len(powers)
    if crossed > MOST_CROSSINGS or len(powers) > 1 or set(powers) - {"1", "2", "3"}:
        raise StudyError("this multiplies out to too many terms. List the ones that you need.")


def _columns(text: str, values: Values, contrasts: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Named as formulaic names them. A level that no row has gets no column."""
    if not isinstance(values, Labels):
        yield text, as_number(values)
        return
    names = values.names
    if values.codes.ndim == 2:
        yield from ((f"{text}[{name}]", column) for name, column in values.indicators().items())
        return
    present = np.flatnonzero(np.bincount(values.codes + 1)[1:]).tolist()
    if len(present) > MOST_COLUMNS:
        raise _too_many(text)
    if contrasts and present:
        present.remove(values.reference if values.reference in present else present[0])
    for at in present:
        yield f"{text}[{'T.' * contrasts}{names[at]}]", values.indicator(at)


def _too_many(term: str) -> StudyError:
    return StudyError(
        f"with {term}, the regression has more than {MOST_COLUMNS} coefficients. Drop the term, "
        "or name its column in `cluster`."
    )
