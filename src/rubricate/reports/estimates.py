"""One estimate's findings as its table and its differences between groups."""

from math import isnan
from pathlib import Path

from rubricate.reports.estimators import Estimator, Finding
from rubricate.reports.scoring import Row
from rubricate.results.write import write_rows

FIGURES = ["naive", "estimate", "se", "ci_lo", "ci_hi", "naive_lo", "naive_hi"]
COUNTS = ["n_rows", "n_unlabelled", "n_blank", "n_gold", "n_known"]
MOST_SHOWN = 8


def figures(finding: Finding) -> Row:
    naive, own = finding.naive, finding.corrected
    values = [naive.value, own.value, own.se, own.low, own.high, naive.low, naive.high]
    notes = [own.note, f"naive: {naive.note}" * (naive.note not in ("", own.note))]
    return dict(zip(FIGURES, values, strict=True)) | {"note": "; ".join(filter(None, notes))}


def write_estimate(path: Path, estimator: Estimator, findings: list[Finding]) -> None:
    settings = estimator.settings
    subject = "category" if settings.share else "term"
    named = ["share_naive", "share_corrected", *FIGURES[2:]] if settings.share else FIGURES
    own = [subject, *named, *COUNTS, "note"]
    by = [name + "_input" * (name in own) for name in settings.by]
    rows = []
    for finding in (finding for finding in findings if len(finding.groups) == 1):
        row = figures(finding)
        row |= {"share_naive": row["naive"], "share_corrected": row["estimate"]}
        row["note"] = "; ".join(filter(None, [row["note"], *estimator.target.notes]))
        cells = dict(zip(by, estimator.groups.cells[finding.groups[0]], strict=True))
        rows.append(row | finding.counts | {subject: finding.subject} | cells)
    write_rows(rows, path, [*by, *own])


def write_differences(path: Path, estimator: Estimator, findings: list[Finding]) -> None:
    subject, names = "category" if estimator.settings.share else "term", estimator.groups.names
    rows = [
        {"group_a": names[one.groups[0]], "group_b": names[one.groups[1]], subject: one.subject}
        | figures(one)
        for one in findings
        if len(one.groups) == 2
    ]
    write_rows(rows, path, ["group_a", "group_b", subject, *FIGURES, "note"])


def headlines(estimator: Estimator, findings: list[Finding]) -> list[str]:
    """For the terminal: the differences if there are any, and else the estimates."""
    shown = [finding for finding in findings if len(finding.groups) == 2] or findings
    lines = []
    for finding in shown[:MOST_SHOWN]:
        own = finding.corrected
        value = "no estimate" if isnan(own.value) else f"{own.value:.3f}"
        limits = own.note if isnan(own.low) else f"{own.low:.3f} to {own.high:.3f}"
        name = estimator.quantity(finding.subject, finding.groups)
        lines.append(f"{name}: {value} ({limits}), naive {finding.naive.value:.3f}")
    more = [f"and {len(shown) - MOST_SHOWN:,} more"] if len(shown) > MOST_SHOWN else []
    return [*lines, *more, *(f"Note: {note}." for note in estimator.target.notes)]
