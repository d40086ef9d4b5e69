"""`results/validation/`: scores on the holdout, and the ledger of every look at it."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pyarrow as pa

from rubricate.protocol.definition import digest
from rubricate.reports import scoring
from rubricate.reports.scoring import Row, columns_of
from rubricate.results.coded import Coded
from rubricate.results.write import write_rows
from rubricate.store.looks import Look, Score, looks, record_look
from rubricate.store.store import Store
from rubricate.study.gold import Gold
from rubricate.study.measuring import GoldSection
from rubricate.study.tables import as_text

SCORE_COLUMNS = [
    *("protocol", "field", "n", "accuracy", "acc_lo", "acc_hi", "macro_f1", "parse_failures"),
    *("split", "kappa", "kappa_lo", "kappa_hi", "majority_baseline", "look"),
]
LEDGER_COLUMNS = [
    *("ts", "split", "protocol_hash", "protocol_label", "n", "accuracy"),
    *("field", "look", "protocol", "answers_hash", "gold_hash"),
]


def write_validation(
    folder: Path,
    store: Store,
    *,
    label: str,
    seal: str,
    coded: Coded,
    gold: Gold,
    settings: GoldSection,
) -> list[Row]:
    """Score a run on the holdout. The look is in the store before any score can be seen."""
    holdout = gold.of_split(gold.holdout)
    coded = coded.for_ids(holdout.ids)
    names = [name for name in gold.fields if name in coded.fields and len(holdout.settled(name))]
    scored = {n: scoring.score(holdout, coded, n, settings.tolerance.get(n, 0)) for n in names}
    look = Look(
        name=folder.name,
        label=label,
        seal=seal,
        split=gold.holdout,
        answers=_hash(holdout.ids, [coded.measured(gold.fields[name]) for name in names]),
        gold=_hash(holdout.ids, [holdout.labels(name) for name in names]),
        scores={name: Score(s.scores["n"], s.scores["accuracy"]) for name, s in scored.items()},
    )
    facts = {"split": gold.holdout, "look": record_look(store, look), "protocol_hash": seal}

    seen = set(filter(None, gold.where(gold.splits != gold.holdout).folded_texts))
    table = [
        {"protocol": label, "field": name, **facts, **found.scores}
        | {"texts_also_in_dev": sum(text in seen for text in holdout.settled(name).folded_texts)}
        for name, found in scored.items()
    ]
    write_rows(table, folder / "scores.csv", columns_of(table, SCORE_COLUMNS))
    tests = [scoring.annotator_test(holdout, coded, name, settings.epsilon) for name in names]
    for file, parts, columns in [
        ("per_category.csv", [s.per_category for s in scored.values()], scoring.CATEGORY_COLUMNS),
        ("confusion.csv", [s.confusion for s in scored.values()], scoring.CONFUSION_COLUMNS),
        ("annotator_test.csv", tests, scoring.ANNOTATOR_COLUMNS),
    ]:
        keyed = [{"field": n} | row for n, part in zip(names, parts, strict=True) for row in part]
        write_rows(keyed, folder / file, ["field", *columns])
    return table


def _hash(ids: pa.ChunkedArray, columns: list[pa.ChunkedArray]) -> str:
    """Sorted, since a reordered table is no new look."""
    rows = zip(*(as_text(column).to_pylist() for column in (ids, *columns)), strict=True)
    return digest(msgspec.json.encode(sorted(rows, key=lambda row: row[0])))


def write_ledger(path: Path, store: Store) -> None:
    rows = [
        {
            "ts": datetime.fromtimestamp(look.at, UTC).isoformat(timespec="seconds"),
            "split": look.split,
            "protocol_hash": look.seal,
            "protocol_label": look.label,
            "n": found.n,
            "accuracy": found.accuracy,
            "field": field,
            "look": number,
            "protocol": look.name,
            "answers_hash": look.answers,
            "gold_hash": look.gold,
        }
        for number, look in enumerate(looks(store), 1)
        for field, found in look.scores.items()
    ]
    write_rows(rows, path, LEDGER_COLUMNS)
