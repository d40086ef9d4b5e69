"""`results/gold/`: the gold rows with their splits, and how far the human coders agree."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa

from rubricate.reports.agreement import Judge, Side
from rubricate.reports.scoring import Row, columns_of
from rubricate.reports.tuning import with_texts
from rubricate.results.codes import encode_all
from rubricate.results.write import write_csv, write_rows
from rubricate.study.gold import Gold
from rubricate.study.measuring import GoldSection
from rubricate.study.screen import ID
from rubricate.study.tables import as_text

# A crowd has too many pairs to list, and few rows to each.
MOST_PAIRED_CODERS = 20
AGREEMENT_COLUMNS = [
    *("field", "coder_a", "coder_b", "n_compared"),
    *("percent_agreement", "agreement_lo", "agreement_hi"),
    *("krippendorff_alpha", "alpha_lo", "alpha_hi", "unanimous"),
    *("cohens_kappa", "kappa_lo", "kappa_hi"),
]


def write_gold(folder: Path, gold: Gold, settings: GoldSection) -> None:
    gold.save(folder / "gold.parquet")
    columns = {
        ID: gold.ids,
        "split": pa.array(gold.splits, pa.string()),
        "probability": pa.array(gold.probabilities),
    }
    labels = {
        f"{name}_gold" if name in columns else name: gold.labels(name) for name in gold.fields
    }
    write_csv(pa.table(columns | labels), folder / "splits.csv")
    rows = [row for name in gold.fields for row in _agreement(gold, name, settings)]
    write_rows(rows, folder / "agreement.csv", columns_of(rows, AGREEMENT_COLUMNS))
    disputed = [_disagreements(gold, name) for name in gold.fields]
    write_csv(pa.concat_tables(disputed), folder / "disagreements.csv")


def _agreement(gold: Gold, name: str, settings: GoldSection) -> Iterator[Row]:
    """A row for all coders together, and one for each pair that shares rows."""
    coders = gold.coders(name)
    if len(coders) < 2:
        return
    judge = Judge(gold.fields[name], settings.tolerance.get(name, 0))
    encoded = encode_all(judge.field, list(coders.values()))
    sides = {
        coder: Side(codes, column.is_valid().to_numpy())
        for (coder, column), codes in zip(coders.items(), encoded, strict=True)
    }
    yield {"field": name} | judge.group(list(sides.values()))
    for a, b in combinations(sides if len(sides) <= MOST_PAIRED_CODERS else [], 2):
        if np.any(sides[a].answered & sides[b].answered):
            yield {"field": name, "coder_a": a, "coder_b": b} | judge.pair(sides[a], sides[b])


def _disagreements(gold: Gold, name: str) -> pa.Table:
    rows = gold.where(gold.settled_by(name) != "")
    coders = {coder: as_text(column).to_pylist() for coder, column in rows.coders(name).items()}
    codes = [
        " | ".join(f"{coder}: {cells[at]}" for coder, cells in coders.items() if cells[at])
        for at in range(len(rows))
    ]
    columns = {
        "field": pa.repeat(name, len(rows)),
        ID: rows.ids,
        "split": pa.array(rows.splits, pa.string()),
        "settled_by": pa.array(rows.settled_by(name), pa.string()),
        "label": as_text(rows.labels(name)),
        "codes": pa.array(codes, pa.string()),
    }
    return with_texts(columns, rows.texts)
