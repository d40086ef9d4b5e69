"""One run's answers against gold, for one field, as rows of tables."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from rubricate.results.coded import Coded
from rubricate.results.codes import NUMERIC, OPEN, encode, encode_all
from rubricate.stats import scores
from rubricate.stats.agreement import Metric
from rubricate.stats.annotators import alternative_annotator_test
from rubricate.stats.intervals import Estimate, proportion
from rubricate.study.codebook import fold
from rubricate.study.gold import UNSETTLED, Gold
from rubricate.study.labels import categories
from rubricate.study.schema import NULL, AnswerField

Row = dict[str, Any]

METRICS: dict[str, Metric] = {
    "ordinal": "ordinal",
    "integer": "interval",
    "number": "interval",
    "multi": "set",
}
CATEGORY_COLUMNS = ["category", "n_gold", "precision", "recall", "f1"]
CATEGORY_COLUMNS += [f"{name}_{end}" for name in CATEGORY_COLUMNS[2:] for end in ("lo", "hi")]
CONFUSION_COLUMNS = ["gold", "predicted", "n", "weighted_n"]
ANNOTATOR_COLUMNS = [
    *("coder", "n", "advantage", "p", "p_adjusted"),
    *("winning_rate", "advantage_probability", "passed", "epsilon", "note"),
]


@dataclass
class Scored:
    right: np.ndarray
    """For each row with a settled label."""
    scores: Row
    per_category: list[Row] = field(default_factory=list)
    confusion: list[Row] = field(default_factory=list)


def with_interval(name: str, estimate: Estimate, stem: str = "") -> Row:
    stem = stem or name
    return {name: estimate.value, f"{stem}_lo": estimate.low, f"{stem}_hi": estimate.high}


def columns_of(rows: list[Row], first: list[str]) -> list[str]:
    return list(dict.fromkeys([*first, *(name for row in rows for name in row)]))


def accuracy_line(row: Row) -> str:
    limits = f"{row['acc_lo']:.3f} to {row['acc_hi']:.3f}"
    return f"accuracy {row['accuracy']:.3f} ({limits}) on {row['n']:,} rows"


def score(gold: Gold, coded: Coded, name: str, tolerance: float = 0) -> Scored:
    """Score the rows of `gold` that have a settled label, and count those that have none."""
    unsettled = int(np.sum(gold.settled_by(name) == UNSETTLED))
    gold = gold.settled(name)
    coded = coded.for_ids(gold.ids)
    answer = _scored_field(gold, coded, name)
    model, truth = encode_all(answer, [coded.measured(gold.fields[name]), gold.labels(name)])
    if answer.level in NUMERIC:
        scored = _numbers(model, truth, gold.weights, tolerance)
    elif answer.level == "multi":
        scored = _sets(answer, model, truth, gold.weights)
    elif answer.level in OPEN:
        scored = Scored(model == truth, {})
    else:
        scored = _labels(answer, model, truth, gold.weights)
    scored.scores |= with_interval(
        "accuracy", proportion(scored.right, weights=gold.weights), "acc"
    )
    failures = int(np.sum(~coded.answered(name)))
    scored.scores |= {"n": len(gold), "parse_failures": failures, UNSETTLED: unsettled}
    return scored


def _scored_field(gold: Gold, coded: Coded, name: str) -> AnswerField:
    """The field without labels that only other protocols have, which would lower macro-F1."""
    answer = gold.fields[name]
    if not answer.labels:
        return answer
    own = {fold(str(label)) for label in categories(coded.fields[name])}
    own |= {NULL} if answer.counts_null else set()
    truth = encode(answer, gold.labels(name))
    used = set(np.flatnonzero(truth.any(axis=0)) if answer.level == "multi" else truth)
    kept = [
        label for at, label in enumerate(answer.labels) if at in used or fold(str(label)) in own
    ]
    return replace(answer, labels=tuple(kept)).extended(coded.fields[name].labels)


def _labels(
    answer: AnswerField, model: np.ndarray, truth: np.ndarray, weights: np.ndarray | None
) -> Scored:
    labels = categories(answer)
    found = scores.label_scores(model, truth, len(labels), weights=weights)
    row = {"macro_f1": found.macro_f1, "majority_baseline": found.majority_baseline}
    row |= with_interval("kappa", found.kappa)
    if answer.level == "ordinal":
        near = scores.ordinal_scores(model, truth, weights=weights)
        for name in ("within_one", "linear_kappa", "quadratic_kappa"):
            row |= with_interval(name, getattr(near, name))
        row |= {"mean_absolute_error": near.mean_absolute_error, "spearman": near.spearman}
    counts, weighted = (
        scores.confusion_matrix(model, truth, len(labels), weights=w) for w in (None, weights)
    )
    confusion = [
        {"gold": true, "predicted": said, "n": counts[i, j], "weighted_n": weighted[i, j]}
        for i, true in enumerate(labels)
        for j, said in enumerate([*labels, None] if counts[:, -1].any() else labels)
    ]
    return Scored(model == truth, row, [*_per_category(labels, found.per_category)], confusion)


def _numbers(
    model: np.ndarray, truth: np.ndarray, weights: np.ndarray | None, tolerance: float
) -> Scored:
    found = asdict(scores.number_scores(model, truth, tolerance=tolerance, weights=weights))
    row = {key: value for key, value in found.items() if key not in ("n", "n_missing", "accuracy")}
    return Scored(scores.within(model, truth, tolerance), {"tolerance": tolerance, **row})


def _sets(
    answer: AnswerField, model: np.ndarray, truth: np.ndarray, weights: np.ndarray | None
) -> Scored:
    found = scores.set_scores(model, truth, weights=weights)
    row = {name: getattr(found, name) for name in ("macro_f1", "majority_baseline", "micro_f1")}
    row |= with_interval("jaccard", found.jaccard)
    per_category = [*_per_category(answer.labels, found.per_category)]
    return Scored((model == truth).all(axis=1), row, per_category)


def _per_category(labels: tuple[Any, ...], each: list[scores.CategoryScores]) -> Iterator[Row]:
    for label, found in zip(labels, each, strict=True):
        row = {"category": label, "n_gold": found.n_gold}
        for name in ("precision", "recall", "f1"):
            row |= with_interval(name, getattr(found, name))
        yield row


def annotator_test(gold: Gold, coded: Coded, name: str, epsilon: float) -> list[Row]:
    """One row for each human coder. Unsettled rows count, since no final label is needed."""
    coders, answer = gold.coders(name), gold.fields[name]
    if len(coders) < 2:
        return []
    model, *humans = encode_all(
        answer, [coded.for_ids(gold.ids).measured(answer), *coders.values()]
    )
    metric = METRICS.get(answer.level, "nominal")
    test = asdict(alternative_annotator_test(model, np.stack(humans, 1), metric, epsilon=epsilon))
    return [
        {"coder": coder, "epsilon": epsilon}
        | {
            key: value[at] if isinstance(value, np.ndarray) else value
            for key, value in test.items()
        }
        for at, coder in enumerate(coders)
    ]
