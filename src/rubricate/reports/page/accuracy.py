"""The sections on how well the model codes: holdout, tuning, and the human coders."""

from collections import Counter
from collections.abc import Iterator

from rubricate.errors import dollars
from rubricate.reports.page import charts
from rubricate.reports.page.blocks import (
    Block,
    Figure,
    Number,
    Paragraph,
    Section,
    Table,
    count,
    counted,
    joined,
    number,
    real,
    with_limits,
)
from rubricate.reports.page.coding import AGREEMENT, agreement_cells, cases, text_columns
from rubricate.reports.page.findings import Findings, Row
from rubricate.study.versions import SHORT

MOST_CATEGORIES, MOST_MATRICES = 30, 6
BRACKETS = "Brackets hold 95% intervals."
MEASURES = {
    "macro_f1": "Macro-F1",
    "kappa": "Kappa",
    "quadratic_kappa": "Quadratic kappa",
    "jaccard": "Jaccard",
    "mean_absolute_error": "Mean absolute error",
    "pearson": "Pearson's r",
}


def _scores(rows: list[Row]) -> tuple[list[str], list[list[str]]]:
    """The headings and cells of those measures that the fields have."""
    keys = [key for key in MEASURES if any(row.get(key) for row in rows)]
    cells: list[list[str]] = [
        [count(row["n"]), with_limits(row, "accuracy", "acc"), *(with_limits(row, k) for k in keys)]
        for row in rows
    ]
    return ["Rows", "Accuracy", *(MEASURES[key] for key in keys)], cells


def _open_ended(found: Findings, field: str) -> bool:
    """Its answers may quote the texts, and those are not to be shown."""
    return not found.shows_texts and found.study.fields[field].level in ("text", "nested")


def holdout(found: Findings) -> Iterator[Block]:
    for name, scores in found.holdout.items():
        folder, label = f"validation/{name}", scores[0]["protocol"]
        headings, cells = _scores(scores)
        yield Table(
            f"Scores of {label} on the holdout",
            ["Field", *headings, "Majority baseline"],
            [
                [row["field"], *own, number(row["majority_baseline"])]
                for row, own in zip(scores, cells, strict=True)
            ],
            f"{BRACKETS} A row without a usable label counts as wrong.",
            f"holdout-{name}",
            f"{folder}/scores.csv",
        )
        for field in (row["field"] for row in scores):
            subject, stem = f"{field}, {label} on the holdout", f"holdout-{name}-{field}"
            yield from _by_category(found, folder, ("field", field), subject, stem)
    yield from _ledger(found)


def _by_category(
    found: Findings, folder: str, key: tuple[str, str], subject: str, stem: str
) -> Iterator[Block]:
    def rows(name: str) -> list[Row]:
        return [row for row in found.stream(f"{folder}/{name}.csv") if row[key[0]] == key[1]]

    if categories := rows("per_category"):
        measures = ("precision", "recall", "f1")
        yield Table(
            f"Scores by category: {subject}",
            ["Category", "Gold rows", "Precision", "Recall", "F1"],
            [
                [row["category"], count(row["n_gold"])]
                + [with_limits(row, measure, form=".2f") for measure in measures]
                for row in categories
            ],
            BRACKETS,
            stem and f"{stem}-categories",
            f"{folder}/per_category.csv",
        )
    if cells := rows("confusion"):
        n = {(row["gold"], row["predicted"] or "(no answer)"): int(row["n"]) for row in cells}
        golds, answers = (list(dict.fromkeys(side)) for side in zip(*n, strict=True))
        title, source = f"Confusion matrix: {subject}", f"{folder}/confusion.csv"
        if len(golds) <= MOST_CATEGORIES:
            note = "Each cell counts rows, and is shaded by its share of the gold label's rows."
            svg = charts.confusion(golds, answers, n)
            yield Figure(title, svg, note, stem and f"{stem}-confusion", source)
        else:
            wrong = Counter({pair: size for pair, size in n.items() if size and len({*pair}) == 2})
            commonest = [[*pair, count(size)] for pair, size in wrong.most_common(MOST_CATEGORIES)]
            note = f"The commonest confusions. The whole matrix is in results/{source}."
            yield Table(title, ["Gold label", "Model's label", "Rows"], commonest, note)
    if tests := [row for row in rows("annotator_test") if row["winning_rate"]]:
        verdict = "passes" if tests[0]["passed"] == "true" else "does not pass"
        yield Paragraph(
            f"The model {verdict} the alternative annotator test, with a winning rate of "
            f"{number(tests[0]['winning_rate'], '.2f')} against {counted(len(tests), 'coder')}."
        )


def _ledger(found: Findings) -> Iterator[Block]:
    if rows := found.table("validation/ledger.csv") if found.looks else []:
        yield Table(
            "Every look at the holdout",
            ["Protocol", "Version", "Date", "Field", "Look", "Rows", "Accuracy"],
            [
                [
                    *(row["protocol_label"], row["protocol_hash"][:SHORT], row["ts"][:10]),
                    *(row["field"], count(row["look"]), count(row["n"]), number(row["accuracy"])),
                ]
                for row in rows
            ],
            name="ledger",
            source="validation/ledger.csv",
        )


def tuning(found: Findings) -> Iterator[Block]:
    for field, rows in found.tunings.items():
        folder = f"tuning/{field}"
        yield _accuracy_figure(field, rows)
        yield _ranking(found, field, rows)
        for row in rows[:MOST_MATRICES]:
            key, subject = ("protocol_id", row["protocol_id"]), f"{field}, {row['protocol']}"
            if blocks := [*_by_category(found, folder, key, subject, "")]:
                yield Section(f"Categories and confusions of {row['protocol']}", blocks, True)
        source = f"{folder}/errors.csv"
        shown = {"protocol": "Protocol", "record_id": "Id", "gold": "Gold", "predicted": "Model"}
        errors = (
            row | {"predicted": row["predicted"] or f"({row['status']})"}
            for row in found.stream(source)
        )
        if not _open_ended(found, field):
            shown |= text_columns(found, source, 6)
            yield cases(found, f"Errors on {field}", errors, shown, source)


def _accuracy_figure(field: str, rows: list[Row]) -> Figure:
    points = [charts.point(row, "accuracy", "acc") for row in rows]
    costs = [real(row["usd_per_1000_rows"]) for row in rows]
    note = f"On {counted(int(rows[0]['n']), rows[0]['split'] + ' row')}, with 95% intervals. "
    if None not in costs and len(set(costs)) > 1:
        entries = [
            (row["protocol"], cost or 0, point, row["recommended"] == "true")
            for row, cost, point in zip(rows, costs, points, strict=True)
        ]
        svg = charts.against_cost(entries, "Cost of 1,000 rows", "$")
        note += "The filled point is the recommended protocol."
    else:
        names = [f"{row['protocol']} ({_cost(row)})" for row in rows]
        baseline = real(rows[0]["majority_baseline"])
        reference = (baseline, "Always the commonest label") if baseline else None
        svg = charts.intervals(names, {"": points}, "Accuracy", "%", reference)
        note += "Costs are for 1,000 rows."
    title = f"Accuracy and cost of each protocol: {field}"
    return Figure(title, svg, note, f"tuning-{field}", f"tuning/{field}/table.csv")


def _cost(row: Row) -> Number:
    return Number(dollars(real(row["usd_per_1000_rows"])))


def _ranking(found: Findings, field: str, rows: list[Row]) -> Table:
    headings, cells = _scores(rows)
    pairs = found.stream(f"tuning/{field}/pairs.csv")
    worse = {pair["protocol_id"] for pair in pairs if pair["detectably_worse"] == "true"}
    table = []
    for row, own in zip(rows, cells, strict=True):
        verdict = "worse" if row["protocol_id"] in worse else ""
        verdict = "recommended" if row["recommended"] == "true" else verdict
        table.append([row["protocol"], verdict, *own, _cost(row)])
    note = (
        f"{BRACKETS} Recommended is the cheapest protocol that is not detectably worse than the "
        "best (McNemar test, Holm-adjusted, at 0.05). The winner's score on these rows is "
        "optimistic."
    )
    return Table(
        f"Protocols on the {rows[0]['split']} rows: {field}",
        ["Protocol", "Verdict", *headings, "1,000 rows"],
        table,
        note,
        f"tuning-{field}",
        f"tuning/{field}/table.csv",
    )


def split_sizes(found: Findings) -> str:
    sizes = Counter(row["split"] for row in found.gold)
    return joined(f"{size:,} {split}" for split, size in sorted(sizes.items()))


def coders(found: Findings) -> Iterator[Block]:
    if not found.agreement:
        return
    yield Paragraph(f"The gold set has {counted(len(found.gold), 'row')}: {split_sizes(found)}.")
    rows = [
        [
            row["field"],
            joined(filter(None, [row["coder_a"], row["coder_b"]])) or "all",
            *agreement_cells(row),
        ]
        for row in found.agreement
    ]
    columns = ["Field", "Coders", *AGREEMENT]
    yield Table("Agreement between coders", columns, rows, BRACKETS, "coders", "gold/agreement.csv")
    source = "gold/disagreements.csv"
    shown = {"field": "Field", "record_id": "Id", "codes": "Labels", "settled_by": "Settled by"}
    shown |= {"label": "Final"} | text_columns(found, source, 6)
    disputed = (row for row in found.stream(source) if not _open_ended(found, row["field"]))
    yield cases(found, "Rows on which the coders differ", disputed, shown, source)
