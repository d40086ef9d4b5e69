"""One estimate over several runs: each cell's value, how far they agree, and the placebos."""

from dataclasses import asdict, dataclass
from math import isfinite, nan
from pathlib import Path

import numpy as np

from rubricate.reports.estimates import FIGURES, figures
from rubricate.reports.estimators import Estimator, Finding, Labelled
from rubricate.reports.scoring import Row
from rubricate.results.write import write_rows
from rubricate.stats.intervals import Estimate
from rubricate.stats.robustness import against_shuffles, fragility, stability

SHUFFLES = 200
MOST_SHUFFLED_ROWS = 20_000
ROBUSTNESS_COLUMNS = [
    *("quantity", "kind", "threshold", "reference", "minimum", "median", "maximum", "iqr"),
    *("n_cells", "n_failed", "sign_agreement", "status", "fewest_changes"),
    *("flipping_cells", "unclear_cells"),
]
PLACEBO_COLUMNS = [
    *("quantity", "cell", "naive", "p", "null_lo", "null_median", "null_hi", "degenerate"),
    *("irrelevant", "n_rows"),
]
ABSENT = Finding("", (), Estimate(), Estimate(note="no row of this run has the term or group"))


@dataclass
class Cell:
    name: str
    settings: dict[str, str]
    findings: dict[str, Finding]
    """By quantity."""


def write_robustness(folder: Path, cells: list[Cell], threshold: float) -> list[Row]:
    """The first cell is the reference. Returns the rows of `robustness.csv`."""
    dimensions = list(dict.fromkeys(key for cell in cells for key in cell.settings))
    settings = np.array([[cell.settings.get(key, "") for key in dimensions] for cell in cells])
    curve, summary = [], []
    for quantity in dict.fromkeys(name for cell in cells for name in cell.findings):
        found = [cell.findings.get(quantity, ABSENT) for cell in cells]
        values = np.array([finding.corrected.value for finding in found])
        ranks = np.argsort(np.argsort(values, kind="stable")) + 1
        for cell, finding, rank, value in zip(cells, found, ranks, values, strict=True):
            place = {"rank": rank if isfinite(value) else None, "is_reference": cell is cells[0]}
            names = {"quantity": quantity, "cell": cell.name}
            curve.append(names | cell.settings | figures(finding) | place)
        side = 0 if any(len(finding.groups) == 2 for finding in found) else threshold
        for kind in ("naive", "corrected"):
            estimates = [getattr(finding, kind) for finding in found]
            row = _agreement([cell.name for cell in cells], settings, estimates, side)
            summary.append(row | {"quantity": quantity, "kind": kind})
    columns = ["quantity", "cell", *dimensions, *FIGURES, "rank", "is_reference", "note"]
    write_rows(curve, folder / "cells.csv", columns)
    write_rows(summary, folder / "robustness.csv", ROBUSTNESS_COLUMNS)
    return summary


def _agreement(
    names: list[str], settings: np.ndarray, estimates: list[Estimate], threshold: float
) -> Row:
    values = np.array([estimate.value for estimate in estimates])
    flips = fragility(settings, estimates, threshold=threshold)
    return asdict(stability(values)) | {
        "threshold": threshold,
        "n_cells": len(names),
        "sign_agreement": stability(values - threshold).sign_agreement,
        "status": flips.status,
        "fewest_changes": flips.changes if flips.cells else None,
        "flipping_cells": "; ".join(names[cell] for cell in flips.cells),
        "unclear_cells": "; ".join(names[cell] for cell in flips.unclear),
    }


def placebo_rows(
    cell: str, estimator: Estimator, labels: Labelled, irrelevant: Labelled | None, seed: int
) -> list[Row]:
    """Of the naive estimate, since a correction would undo the shuffle."""

    def naive(answers: Labelled, order: np.ndarray) -> dict[str, float]:
        return estimator.naive({name: values[order] for name, values in answers.items()}, rows)

    rng = np.random.default_rng(seed % 2**64)
    rows = np.sort(rng.permutation(len(estimator.target))[:MOST_SHUFFLED_ROWS])
    shuffled = [naive(labels, rng.permutation(rows)) for _ in range(SHUFFLES)]
    elsewhere = naive(irrelevant, rows) if irrelevant else {}
    table = []
    for quantity, value in naive(labels, rows).items():
        null = np.array([values.get(quantity, nan) for values in shuffled])
        test = against_shuffles(value, null, level=estimator.settings.level)
        cells = [
            *(quantity, cell, value, test.p, test.null_low, test.null_median, test.null_high),
            *(test.degenerate, elsewhere.get(quantity), len(rows)),
        ]
        table.append(dict(zip(PLACEBO_COLUMNS, cells, strict=True)))
    return table
