"""Shares, means and regressions over a target, as rows of tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from rubricate.reports.target import Target
from rubricate.stats.intervals import Estimate, difference, ratio
from rubricate.stats.regression import Regression, corrected_regression, naive_coefficients
from rubricate.stats.shares import Shares, shares_by_group
from rubricate.study.estimating import EstimateSection
from rubricate.study.expression import Labels, Values
from rubricate.study.formula import Formula
from rubricate.study.variables import Variables

ALL_PAIRS_UP_TO = 10
NO_GROUP = "(blank)"

Labelled = dict[str, Values]
"""A run's answers for a target's rows, by field."""


@dataclass
class Finding:
    subject: str
    """The category or term."""
    groups: tuple[int, ...]
    """One group, or the two of a difference."""
    naive: Estimate
    corrected: Estimate
    counts: dict[str, int] = field(default_factory=dict)


class Groups:
    """The combinations of the `by` columns that the target's rows have, in order."""

    def __init__(self, target: Target, by: list[str]) -> None:
        columns = [target.corpus.labels(name) for name in by]
        rows = np.concatenate([target.rows, target.blank])
        numbers = target.corpus.groups(by, rows)
        kept, first, self.of_row = np.unique(
            numbers[: len(target)], return_index=True, return_inverse=True
        )
        self.n_blank = np.bincount(numbers[len(target) :], minlength=numbers.max() + 1)[kept]
        self.cells = [[(*c.levels, None)[c.codes[row]] for c in columns] for row in rows[first]]
        self.names = [", ".join(cell or NO_GROUP for cell in cells) for cells in self.cells]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        count = len(self.names)
        if count <= ALL_PAIRS_UP_TO:
            return list(combinations(range(count), 2))
        return [(0, other) for other in range(1, count)]

    def means(self, values: np.ndarray, rows: np.ndarray) -> dict[tuple[int, ...], float]:
        """The plain mean in each group, and each difference."""
        present = ~np.isnan(values)
        groups, size = self.of_row[rows][present], len(self.names)
        means = ratio(np.bincount(groups, values[present], size), np.bincount(groups, None, size))
        own: dict[tuple[int, ...], float] = {(at,): mean for at, mean in enumerate(means)}
        return own | {(a, b): means[a] - means[b] for a, b in self.pairs}


@dataclass
class Estimator:
    settings: EstimateSection
    variables: Variables
    target: Target

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.target, self.settings.by)

    def quantity(self, subject: str, groups: tuple[int, ...]) -> str:
        names = " - ".join(self.groups.names[group] for group in groups)
        return f"{subject}: {names}" if self.settings.by else subject

    def findings(self, labels: Labelled) -> list[Finding]:
        formula = self.variables.formula
        if not formula:
            return list(self._shares(labels))
        return list((self._means if self.settings.mean else self._terms)(formula, labels))

    def naive(self, labels: Labelled, rows: np.ndarray) -> dict[str, float]:
        """The plain value of each quantity, had these rows these labels."""
        formula, n = self.variables.formula, len(rows)
        if not formula:
            columns = self._categories(labels).indicators()
        else:
            matrix = formula.matrix(self.target.data(labels, rows), n)
            if self.settings.formula:
                values = naive_coefficients(matrix.y[:n], matrix.x[:n], self.settings.family)
                return dict(zip(matrix.names, values.tolist(), strict=True))
            columns = {formula.outcome.text: matrix.y[:n]}
        return {
            self.quantity(subject, groups): mean
            for subject, column in columns.items()
            for groups, mean in self.groups.means(column, rows).items()
        }

    def _categories(self, labels: Labelled) -> Labels:
        values = labels[str(self.settings.share)]
        if isinstance(values, Labels):
            return values
        return Labels(np.nan_to_num(values, nan=-1).astype(int), (False, True))

    def _shares(self, labels: Labelled) -> Iterator[Finding]:
        target, groups = self.target, self.groups
        model, gold = self._categories(labels), self._categories(target.gold)
        probability = target.probability()

        def corrected(said: np.ndarray, truth: np.ndarray, categories: int) -> list[Shares]:
            return shares_by_group(
                said, target.spread(truth), categories, groups.of_row,
                probability=probability, known=target.known,
                method=self.settings.method, level=self.settings.level,
            )  # fmt: skip

        if model.codes.ndim == 1:
            fits = corrected(model.codes, gold.codes, len(model.levels))
            found = {name: (fits, at) for at, name in enumerate(model.names)}
        else:
            said, truth = (
                np.nan_to_num(sets.codes, nan=-1).astype(int).T for sets in (model, gold)
            )
            found = {n: (corrected(said[at], truth[at], 2), 1) for at, n in enumerate(model.names)}
        for group in range(len(groups.names)):
            for name, (fits, at) in found.items():
                fit = fits[group]
                counts = self._counts(fit, group)
                yield Finding(name, (group,), fit.naive[at], fit.corrected[at], counts)
        for a, b in groups.pairs:
            for name, (fits, at) in found.items():
                naive = difference(fits[a].naive[at], fits[b].naive[at])
                yield Finding(
                    name, (a, b), naive, difference(fits[a].corrected[at], fits[b].corrected[at])
                )

    def _terms(self, formula: Formula, labels: Labelled) -> Iterator[Finding]:
        target, n = self.target, len(self.target)
        matrix = formula.matrix(target.data(labels), n)
        fit = corrected_regression(
            matrix.y[:n], matrix.x[:n],
            gold_y=target.spread(matrix.y[n:]), gold_x=target.spread(matrix.x[n:]),
            family=self.settings.family, probability=target.probability(), **self._options(),
        )  # fmt: skip
        counts = self._counts(fit, 0)
        for name, naive, corrected in zip(matrix.names, fit.naive, fit.corrected, strict=True):
            yield Finding(name, (0,), naive, corrected, counts)

    def _means(self, formula: Formula, labels: Labelled) -> Iterator[Finding]:
        """A difference is a regression on a dummy, since a cluster may span both groups."""
        target, groups, n = self.target, self.groups, len(self.target)
        y = formula.matrix(target.data(labels), n).y
        gold, ends = target.spread(y[n:]), np.cumsum(np.bincount(groups.of_row))[:-1]
        members = np.split(np.argsort(groups.of_row, kind="stable"), ends)
        chances = [target.probability(rows) for rows in members]
        for chosen in [*((group,) for group in range(len(members))), *groups.pairs]:
            rows = np.concatenate([members[group] for group in chosen])
            x = np.column_stack([np.ones(len(rows)), groups.of_row[rows] == chosen[0]])
            fit = corrected_regression(
                y[rows], x[:, : len(chosen)], gold_y=gold[rows],
                probability=np.concatenate([chances[group] for group in chosen]),
                **self._options(rows),
            )  # fmt: skip
            counts = self._counts(fit, chosen[0])
            yield Finding(formula.outcome.text, chosen, fit.naive[-1], fit.corrected[-1], counts)

    @cached_property
    def _clusters(self) -> np.ndarray | None:
        column = self.settings.cluster
        return self.target.corpus.labels(column).codes[self.target.rows] if column else None

    def _options(self, rows: np.ndarray | slice = slice(None)) -> dict[str, Any]:
        return {
            "known": self.target.known[rows],
            "cluster": None if self._clusters is None else self._clusters[rows],
            "reliance": "tuned" if self.settings.reliance == "tuned" else 1.0,
            "level": self.settings.level,
        }

    @cached_property
    def _holdout_sizes(self) -> np.ndarray:
        return np.bincount(self.groups.of_row, self.target.sampled)

    @cached_property
    def _known_sizes(self) -> np.ndarray:
        return np.bincount(self.groups.of_row, self.target.known)

    def _counts(self, fit: Shares | Regression, group: int) -> dict[str, int]:
        return {
            "n_rows": fit.n_rows,
            "n_unlabelled": fit.n_unlabelled,
            "n_blank": int(self.groups.n_blank[group]),
            "n_gold": int(self._holdout_sizes[group]),
            "n_known": int(self._known_sizes[group]),
        }
