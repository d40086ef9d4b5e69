"""`results/tuning/FIELD/`: protocols ranked on the same gold rows, and how surely."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from math import inf
from pathlib import Path

import numpy as np
import pyarrow as pa

from rubricate.dispatch.plan import Plan
from rubricate.protocol.examples import shown_rows
from rubricate.reports import scoring
from rubricate.reports.scoring import Row, Scored, columns_of, with_interval
from rubricate.results.coded import Coded
from rubricate.results.write import write_csv, write_rows
from rubricate.stats.paired import holm, paired_test
from rubricate.study.gold import Gold
from rubricate.study.measuring import GoldSection
from rubricate.study.model import Run, Study
from rubricate.study.screen import ID
from rubricate.study.tables import as_text

SIGNIFICANCE = 0.05
TABLE_COLUMNS = [
    *("protocol", "n", "accuracy", "acc_lo", "acc_hi", "macro_f1", "parse_failures", "tokens"),
    *("protocol_id", "split", "kappa", "kappa_lo", "kappa_hi", "majority_baseline"),
    *("usd_per_1000_rows", "recommended"),
]
USAGE_COLUMNS = [
    *("protocol", "calls", "tokens_unknown", "protocol_id"),
    *("retries", "input_tokens", "output_tokens", "usd"),
]
PAIR_COLUMNS = [
    *("protocol", "best", "n", "only_protocol_right", "only_best_right"),
    *("difference", "diff_lo", "diff_hi", "p", "p_holm", "detectably_worse", "protocol_id"),
]


@dataclass
class Candidate:
    name: str
    label: str
    position: int
    coded: Coded

    @property
    def key(self) -> Row:
        return {"protocol": self.label, "protocol_id": self.position}

    def per_1000_rows(self, total: str, unknown: str) -> float | None:
        """A total of the summary. A call that reported nothing is taken to be an average one."""
        summary = self.coded.summary
        known = summary.get("calls", 0) - summary.get(unknown, 0)
        if not known:
            return None
        return round(1000 * summary[total] * summary["calls"] / known / summary["rows"], 10)

    @property
    def usd_per_1000_rows(self) -> float | None:
        return self.per_1000_rows("actual_usage_cost_usd", "calls_cost_unknown")


def distinct_labels(labels: Sequence[str]) -> list[str]:
    """A repeated label gets `.1`, `.2` and so on, as from R's `make.unique`."""
    given: list[str] = []
    for label in labels:
        numbered = (f"{label}.{number}" for number in count(1))
        free = (name for name in numbered if name not in given and name not in labels)
        given.append(next(free) if label in given else label)
    return given


def shown_in_tuning(study: Study, gold: Gold) -> np.ndarray:
    """The rows that any tuned protocol shows, and on which therefore none is scored."""
    shown = np.zeros(len(gold), bool)
    for run in study.tuned:
        if isinstance(run, Run):
            shown |= shown_rows(study, gold, run.protocol, Plan.read(run.folder).definition)
    return shown


def write_tuning(
    folder: Path,
    name: str,
    split: Gold,
    shown: np.ndarray,
    candidates: list[Candidate],
    settings: GoldSection,
) -> list[Row]:
    """Score the candidates that answer this field, on the rows that no prompt has `shown`."""
    gold, examples = split.where(~shown), len(split.where(shown).settled(name))
    rows = gold.settled(name)
    tolerance = settings.tolerance.get(name, 0)
    ranked = [
        (candidate, scoring.score(gold, candidate.coded, name, tolerance))
        for candidate in candidates
        if name in candidate.coded.fields and len(rows)
    ]
    # Rounded, so that weighted sums of equal worth keep the order of the config.
    ranked.sort(key=lambda entry: -round(entry[1].scores["accuracy"], 12))
    pairs = _pairs(ranked, rows.weights) if ranked else []
    worse = {pair["protocol_id"] for pair in pairs if pair["detectably_worse"]}
    choice = min((c for c, _ in ranked if c.position not in worse), key=_expense, default=None)
    table = [
        c.key
        | scored.scores
        | {
            "tokens": c.coded.summary.get("total_tokens"),
            "split": gold.splits[0],
            "usd_per_1000_rows": c.usd_per_1000_rows,
            "recommended": c is choice,
            "examples_left_out": examples,
            "name": c.name,
            "fingerprint": c.coded.summary.get("fingerprint"),
        }
        for c, scored in ranked
    ]
    write_rows(table, folder / "table.csv", columns_of(table, TABLE_COLUMNS))
    write_rows([_usage(c) for c, _ in ranked], folder / "usage.csv", USAGE_COLUMNS)
    write_rows(pairs, folder / "pairs.csv", PAIR_COLUMNS)
    errors = [*_errors(ranked, rows, name)] or [pa.table({"protocol": pa.array([], pa.string())})]
    write_csv(pa.concat_tables(errors), folder / "errors.csv")
    tests = [scoring.annotator_test(gold, c.coded, name, settings.epsilon) for c, _ in ranked]
    for file, parts, columns in [
        ("per_category.csv", [s.per_category for _, s in ranked], scoring.CATEGORY_COLUMNS),
        ("confusion.csv", [s.confusion for _, s in ranked], scoring.CONFUSION_COLUMNS),
        ("annotator_test.csv", tests, scoring.ANNOTATOR_COLUMNS),
    ]:
        keyed = [c.key | row for (c, _), part in zip(ranked, parts, strict=True) for row in part]
        write_rows(keyed, folder / file, ["protocol", *columns, "protocol_id"])
    return table


def _expense(candidate: Candidate) -> tuple[float, ...]:
    """Money, and then tokens, which are time on a server of one's own. Unknown is not cheap."""
    tokens = candidate.per_1000_rows("total_tokens", "calls_tokens_unknown")
    known = (candidate.usd_per_1000_rows, tokens)
    return tuple(inf if amount is None else amount for amount in known)


def _usage(candidate: Candidate) -> Row:
    summary = candidate.coded.summary
    return {
        **{key: summary.get(key, 0) for key in ("calls", "retries")},
        **{key: summary.get(key) for key in ("input_tokens", "output_tokens")},
        "tokens_unknown": summary.get("calls_tokens_unknown", 0),
        "usd": summary.get("actual_usage_cost_usd"),
        **candidate.key,
    }


def _pairs(ranked: list[tuple[Candidate, Scored]], weights: np.ndarray | None) -> list[Row]:
    (best, best_scored), *others = ranked
    tests = [paired_test(scored.right, best_scored.right, weights=weights) for _, scored in others]
    adjusted = holm(np.array([test.p for test in tests]))
    return [
        candidate.key
        | with_interval("difference", test.difference, "diff")
        | {
            "best": best.label,
            "n": len(scored.right),
            "only_protocol_right": test.only_a,
            "only_best_right": test.only_b,
            "p": test.p,
            "p_holm": p_holm,
            "detectably_worse": p_holm < SIGNIFICANCE,
        }
        for (candidate, scored), test, p_holm in zip(others, tests, adjusted, strict=True)
    ]


def _errors(ranked: list[tuple[Candidate, Scored]], rows: Gold, name: str) -> Iterator[pa.Table]:
    for candidate, scored in ranked:
        missed = rows.where(~scored.right)
        coded = candidate.coded.for_ids(missed.ids)
        columns = {
            "protocol": pa.repeat(candidate.label, len(missed)),
            ID: missed.ids,
            "gold": missed.labels(name),
            "predicted": as_text(coded.measured(rows.fields[name])),
            "status": as_text(coded.statuses).fill_null("missing"),
            "protocol_id": pa.repeat(candidate.position, len(missed)),
        }
        yield with_texts(columns, missed.texts)


def with_texts(columns: dict[str, pa.Array], texts: dict[str, pa.ChunkedArray]) -> pa.Table:
    """A table of `columns` and then the sent fields, one of which may need another name."""
    renamed = {f"{name}_sent" if name in columns else name: text for name, text in texts.items()}
    return pa.table(columns | renamed)
