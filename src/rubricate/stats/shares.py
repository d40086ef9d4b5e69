"""Shares of categories in a corpus, corrected for the model's errors by a gold sample."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import nan, sqrt
from typing import Literal

import numpy as np

from rubricate.stats.intervals import Estimate, normal_quantile, proportion, ratio, wilson_interval
from rubricate.stats.labels import check_labels
from rubricate.stats.sampling import gold_weights, unsampled_share

Method = Literal["stratified", "difference"]


@dataclass(frozen=True)
class Shares:
    """One estimate per category. `naive` is among the rows that the model labelled."""

    naive: list[Estimate]
    corrected: list[Estimate]
    n_rows: int
    n_unlabelled: int
    n_gold: int


@dataclass(frozen=True)
class Stratum:
    """`rows` corpus rows, and which of the gold rows among them are in the category."""

    rows: float
    hits: np.ndarray
    weights: np.ndarray
    heaviest: float
    repeats: np.ndarray | None = None


def corrected_shares(
    model: np.ndarray,
    gold: np.ndarray,
    categories: int,
    *,
    probability: np.ndarray | None = None,
    known: np.ndarray | None = None,
    method: Method = "stratified",
    level: float = 0.95,
) -> Shares:
    """Return the shares in the whole corpus. See `shares_by_group`."""
    everyone = np.zeros(len(model), int)
    return shares_by_group(
        model, gold, categories, everyone,
        probability=probability, known=known, method=method, level=level,
    )[0]  # fmt: skip


def shares_by_group(
    model: np.ndarray,
    gold: np.ndarray,
    categories: int,
    group: np.ndarray,
    *,
    probability: np.ndarray | None = None,
    known: np.ndarray | None = None,
    method: Method = "stratified",
    level: float = 0.95,
) -> list[Shares]:
    """Return the shares in each group, numbered from 0; `intervals.difference` compares two.

    `gold` is missing outside the sample. `probability` is each row's chance of being in it, and
    may be NaN on rows without gold. `known` marks gold rows that say nothing about the model's
    errors, such as dev rows: `stratified` counts them as they are, and `difference` ignores them.
    """
    check_labels(model, gold, categories)
    if method not in ("stratified", "difference"):
        raise ValueError(f"Need method 'stratified' or 'difference'; got {method!r}.")
    if group.shape != model.shape or np.any(group < 0):
        raise ValueError("Need a group, numbered from 0, for every row.")
    weights = gold_weights(gold >= 0, probability, known)
    heaviest = _possible_weights(model, weights, probability, categories)
    if method == "difference" and known is not None:
        weights[known] = 0
    ends = np.cumsum(np.bincount(group))[:-1]
    found = []
    for rows in np.split(np.argsort(group, kind="stable"), ends):
        labels, truth, weight = model[rows], gold[rows], weights[rows]
        counts = np.bincount(labels[labels >= 0], minlength=categories)
        if not len(rows):
            corrected = [Estimate(note="no rows")] * categories
        elif method == "stratified":
            corrected = _stratified(labels, truth, weight, heaviest[rows], categories, level)
        else:
            corrected = _difference(labels, truth, weight, counts, level)
        naive = [_naive(count, counts.sum(), level) for count in counts]
        unlabelled = len(rows) - int(counts.sum())
        found.append(Shares(naive, corrected, len(rows), unlabelled, int(np.sum(weight > 0))))
    return found


def stratified_limits(strata: Iterable[Stratum], level: float) -> tuple[float, float]:
    """Return limits for the number of rows in a category, from exact limits in each stratum.

        Σ N p - √Σ g N² (p - low)²    to    Σ N p + E + √Σ g N² (high - p)²

    N is a stratum's size, g its unsampled share, and E the size of the strata without gold.
    Zou and Donner (2008), Statistics in Medicine 27, 1693-1702.
    """
    centre = below = above = unseen = 0.0
    for s in strata:
        if not len(s.hits):
            unseen += s.rows
            continue
        share = proportion(
            s.hits, weights=s.weights, heaviest=s.heaviest, repeats=s.repeats, level=level
        )
        g = unsampled_share(s.weights, s.rows, 1 if s.repeats is None else s.repeats)
        centre += s.rows * share.value
        below += g * (s.rows * (share.value - share.low)) ** 2
        above += g * (s.rows * (share.high - share.value)) ** 2
    return centre - sqrt(below), centre + unseen + sqrt(above)


def _stratified(
    model: np.ndarray,
    gold: np.ndarray,
    weights: np.ndarray,
    heaviest: np.ndarray,
    categories: int,
    level: float,
) -> list[Estimate]:
    """Post-stratify on each model label for the value, and on "said it or not" for the limits."""
    certain, sampled = weights == 1, weights > 1
    settled = np.bincount(gold[certain], minlength=categories)
    # Stratum 0 holds the rows without a model label.
    sizes = np.bincount(model[~certain] + 1, minlength=categories + 1)
    caps = np.zeros(categories + 1)
    np.maximum.at(caps, model[~certain] + 1, heaviest[~certain])
    # Very unlikely rows need no allowance while, all together, they weigh less than one of them.
    falling = -np.sort(-heaviest[~certain])
    caps = np.minimum(caps, np.minimum(falling, np.arange(len(falling)) + 1).max(initial=0))
    said, truth, weight = model[sampled] + 1, gold[sampled], weights[sampled]

    table = np.zeros((categories + 1, categories))
    np.add.at(table, (said, truth), weight)
    unchecked = ~table.any(axis=1)
    pooled = table.sum(axis=0) if len(said) else sizes[1:] + settled
    table[unchecked] = np.vstack([pooled, np.eye(categories)])[unchecked]
    rates = ratio(table, table.sum(axis=1, keepdims=True))
    values = (settled + sizes[sizes > 0] @ rates[sizes > 0]) / len(model)
    note = ""
    if rows := sizes[unchecked].sum():
        note = f"{rows:,} rows have a model label that no sampled gold row has, and are uncorrected"

    estimates = []
    for category, value in enumerate(values.tolist()):
        own = np.arange(categories + 1) == category + 1
        strata = [
            Stratum(sizes[s].sum(), truth[s[said]] == category, weight[s[said]], caps[s].max())
            for s in (own, ~own)
        ]
        low, high = (settled[category] + np.array(stratified_limits(strata, level))) / len(model)
        low, high = float(np.fmin(max(low, 0), value)), float(np.fmax(min(high, 1), value))
        # The usual standard error is zero when gold shows no error; this one never misleads so.
        se = (high - low) / (2 * normal_quantile(level))
        estimates.append(Estimate(value, low, high, se, note))
    return estimates


def _difference(
    model: np.ndarray, gold: np.ndarray, weights: np.ndarray, counts: np.ndarray, level: float
) -> list[Estimate]:
    """Add the mean error d to the naive share, with SE = √((1 - n/N) s²/n).

    This is LLMRcontent's `gold_correct`: it leaves out rows without a model label, and its Wald
    interval is too narrow when gold shows few errors.
    """
    paired = (weights > 0) & (model >= 0)
    n, rows = int(paired.sum()), counts.sum()
    if not n:
        return [Estimate(note="no gold row has a model label")] * len(counts)
    said, truth, weight = model[paired], gold[paired], weights[paired] / weights[paired].sum()
    estimates = []
    for category, count in enumerate(counts):
        errors = (truth == category).astype(float) - (said == category)
        bias = weight @ errors
        variance = weight**2 @ (errors - bias) ** 2 * (n / (n - 1) if n > 1 else nan)
        se = 0.0 if n == rows else sqrt(unsampled_share(weight, rows) * variance)
        value, margin = float(count / rows + bias), normal_quantile(level) * se
        estimate = Estimate(value, value - margin, value + margin, se)
        if n < rows and (seen := np.count_nonzero(errors)) < 10:
            note = f"too narrow with {seen} errors in gold; use method: stratified"
            estimate = replace(estimate, note=note)
        estimates.append(estimate)
    return estimates


def _naive(hits: int, n: int, level: float) -> Estimate:
    if not n:
        return Estimate(note="no row has a model label")
    return Estimate(float(hits / n), *wilson_interval(int(hits), int(n), level=level))


def _possible_weights(
    model: np.ndarray, weights: np.ndarray, probability: np.ndarray | None, categories: int
) -> np.ndarray:
    """Return each row's weight had it been drawn; if unknown, the largest for its model label."""
    largest = np.zeros(categories + 1)
    np.maximum.at(largest, model + 1, weights)
    largest[largest <= 1] = largest.max()
    guess = largest[model + 1]
    if probability is None:
        return guess
    return np.where(probability > 0, ratio(1.0, probability), guess)
