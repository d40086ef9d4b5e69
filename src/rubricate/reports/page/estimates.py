"""The section on the estimates: naive against corrected, and over the cells of a grid."""

from collections.abc import Iterator
from itertools import islice, takewhile
from math import floor, log10

from rubricate.reports.page import charts
from rubricate.reports.page.blocks import (
    Block,
    Figure,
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
from rubricate.reports.page.findings import Findings, Row
from rubricate.study.estimating import EstimateSection

FEW, MOST_CHARTED, MOST_CURVES, MOST_TABLED = 6, 40, 4, 2000
CONCLUSIONS = {"no_flip": "holds", "reference_failed": "no reference"}


def subject(settings: EstimateSection) -> str:
    what = settings.formula or f"{'share' if settings.share else 'mean'} of "
    what += settings.share or settings.mean or ""
    return what + (f" by {joined(settings.by)}" if settings.by else "")


def quantities(rows: list[Row], settings: EstimateSection) -> list[Row]:
    """The rows of an estimate's table under the names that a regression's has, and a `label`."""
    unified = []
    for row in rows:
        *groups, own = islice(row.values(), len(settings.by) + 1)
        label = f"{own} ({', '.join(cell or 'blank' for cell in groups)})" if groups else own
        shares = {"naive": row.get("share_naive"), "estimate": row.get("share_corrected")}
        unified.append(row | (shares if settings.share else {}) | {"label": label, "own": own})
    order = {own: at for at, own in enumerate(dict.fromkeys(row["own"] for row in unified))}
    return sorted(unified, key=lambda row: order[row["own"]])


def estimates(found: Findings) -> Iterator[Block]:
    for name, table in found.estimates.items():
        settings, summary = found.study.estimates[name].settings, _summary(found, name)
        lead = (
            f"The {'regression ' * bool(settings.formula)}{subject(settings)}, from "
            f'{counted(summary["n_rows"], "row")} of run "{summary["runs"][0]}". The naive '
            "estimate takes the model's labels as true. The corrected one measures its errors "
            f"on {counted(summary['n_holdout'], 'sampled holdout row')}."
        )
        blocks: list[Block] = [Paragraph(lead)]
        rows, source = quantities(table, settings), f"estimates/{name}.csv"
        title = f"Naive and corrected estimates: {subject(settings)}"
        blocks += _compared(
            rows, settings, title, f"estimate-{name}", source, bool(settings.formula)
        )
        source = f"estimates/{name}/differences.csv"
        differences = [
            row | {"label": f"{[*row.values()][2]}: {row['group_a']} − {row['group_b']}"}
            for row in islice(found.stream(source), MOST_TABLED if settings.by else 0)
        ]
        title = f"Differences between groups: {subject(settings)}"
        blocks += _compared(differences, settings, title, f"differences-{name}", source, True)
        blocks += _robustness(found, name) if len(summary["runs"]) > 1 else []
        blocks += _placebos(found, name)
        yield Section(name, blocks)


def _summary(found: Findings, name: str) -> Row:
    return found.json(f"estimates/{name}/summary.json")


def _compared(
    rows: list[Row], settings: EstimateSection, title: str, name: str, source: str, signed: bool
) -> Iterator[Block]:
    if not rows:
        return
    level = f"{100 * settings.level:g}% intervals"
    # An intercept is on another scale than the effects, and would squeeze them.
    charted = [row for row in rows if row["label"] != "Intercept" or len(rows) == 1][:MOST_CHARTED]
    svg = charts.intervals(
        [row["label"] for row in charted],
        {
            "Naive": [charts.point(row, "naive") for row in charted],
            "Corrected": [charts.point(row, "estimate", "ci") for row in charted],
        },
        _axis(settings, signed),
        "%" if settings.share else "",
        (0, "") if signed else None,
    )
    rest = " The table has the other rows." * (len(charted) < len(rows))
    yield Figure(title, svg, f"Lines are {level}.{rest}", name, source)
    noted = any(row["note"] for row in rows)
    cells = [[row["label"], *_figures(row), *[row["note"]] * noted] for row in rows]
    columns = ["Quantity", "Naive", "Corrected", "Standard error"] + ["Note"] * noted
    cut = f" These are the first rows of results/{source}." * (len(rows) == MOST_TABLED)
    table = Table(title, columns, cells, f"Brackets hold {level}.{cut}", name, source)
    yield table if len(rows) <= FEW else Section("The same as a table", [table], True)


def _form(size: str) -> str:
    """Three decimals, or as many as a figure of this size needs for two digits."""
    return f".{max(3, min(12, 1 - floor(log10(abs(real(size) or 1)))))}f"


def _figures(row: Row) -> list[str]:
    form = _form(row["se"])
    return [
        number(row["naive"], form),
        with_limits(row, "estimate", "ci", form),
        number(row["se"], form),
    ]


def _axis(settings: EstimateSection, signed: bool) -> str:
    if settings.formula:
        return "Coefficient" + " (log odds)" * (settings.family == "logit")
    kind = "share" if settings.share else "mean"
    return f"Difference in the {kind}" if signed else kind.capitalize()


def _robustness(found: Findings, name: str) -> Iterator[Block]:
    source = f"estimates/{name}/robustness.csv"
    rows = [row for row in found.stream(source) if row["kind"] == "corrected"]
    # Conclusions that flip come first, then those about differences.
    telling = sorted(rows, key=lambda row: (row["status"] != "flips", " - " not in row["quantity"]))
    telling = [row for row in telling if row["quantity"] != "Intercept"] or telling
    cells: dict[str, list[Row]] = {row["quantity"]: [] for row in telling[:MOST_CURVES]}
    for row in found.stream(f"estimates/{name}/cells.csv"):
        cells.get(row["quantity"], []).append(row)
    for at, (quantity, own) in enumerate(cells.items(), 1):
        own.sort(key=lambda row: int(row["rank"] or 0))
        dimensions = list(takewhile("naive".__ne__, islice(own[0], 2, None)))
        entries = [
            (
                *(charts.point(row, "naive"), charts.point(row, "estimate", "ci")),
                [f"{key.removeprefix('options.')}: {row[key]}" for key in dimensions],
                row["is_reference"] == "true",
            )
            for row in own
        ]
        yield Figure(
            f"Robustness curve: {quantity}",
            charts.curve(entries, "Estimate", found.study.estimates[name].settings.threshold),
            "Each column is one way of coding, with its settings marked below. The shaded one is "
            "the reference, and the dashed line is the threshold of the conclusion.",
            f"robustness-{name}-{at}",
            f"estimates/{name}/cells.csv",
        )
    spread = ("reference", "minimum", "median", "maximum")
    yield Table(
        f"Corrected estimates over {counted(len(_summary(found, name)['runs']), 'run')}",
        ["Quantity", "Conclusion", *map(str.capitalize, spread), "Same side"],
        [
            [
                row["quantity"],
                CONCLUSIONS.get(row["status"]) or row["status"],
                *(number(row[key], _form(row["median"])) for key in spread),
                number(row["sign_agreement"], ".0%"),
            ]
            for row in rows
        ],
        name=f"robustness-{name}",
        source=source,
    )


def _placebos(found: Findings, name: str) -> Iterator[Block]:
    source, estimand = f"estimates/{name}/placebo.csv", found.study.estimates[name]
    rows = [
        [
            row["quantity"],
            *(number(row[key]) for key in ("naive", "null_median", "p")),
            number(row["irrelevant"]),
            count(row["n_rows"]),
        ]
        for row in (found.stream(source) if estimand.has_placebos else ())
        if row["cell"] == estimand.runs[0].name
    ]
    if rows:
        columns = ["Quantity", "Naive", "Shuffled labels", "p", "Irrelevant texts", "Rows"]
        title = f"Placebos for run {estimand.runs[0].name}"
        yield Section("Placebos", [Table(title, columns, rows, source=source)], True)
