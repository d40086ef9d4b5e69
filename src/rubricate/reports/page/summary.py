"""What the page opens with: what was coded, how well, at what cost, and what needs attention."""

from collections.abc import Iterator

from rubricate.errors import dollars, listed
from rubricate.reports.page.blocks import Code, Text, counted, joined, number, real
from rubricate.reports.page.estimates import quantities
from rubricate.reports.page.findings import Findings, Finished, Row
from rubricate.reports.page.web import Headline
from rubricate.study.model import Run

MOST_FIELDS, MOST_RUNS = 3, 2
WEAK, FEWEST_ROWS = 0.5, 5


def accuracy_text(row: Row) -> str:
    return f"95% interval {number(row['acc_lo'], '.1%')} to {number(row['acc_hi'], '.1%')}"


def headlines(found: Findings) -> Iterator[Headline]:
    main = found.main
    if not main:
        yield Headline("Coded", "Nothing yet", "No run is finished.")
        return
    summary = main.summary
    fields = listed([field["name"] for field in summary["fields"]])
    yield Headline(
        "Coded",
        counted(summary["statuses"]["ok"], "row"),
        f'of {summary["rows"]:,} in run "{main.name}": {fields}, by {found.model_of(main.run)}',
    )
    tuned = [
        row | {"field": field}
        for field, rows in found.tunings.items()
        for row in rows
        if row["fingerprint"] == summary["fingerprint"]
    ]
    scores = found.holdout_of(main) or tuned
    for row in scores[:MOST_FIELDS]:
        kappa = f"; kappa {number(row['kappa'], '.2f')}" if row["kappa"] else ""
        rows = counted(int(row["n"]), "tuning row" if scores is tuned else "holdout row")
        detail = f"{accuracy_text(row)}, on {rows}{kappa}"
        yield Headline(f"Accuracy: {row['field']}", number(row["accuracy"], ".1%"), detail)
    if not scores:
        yield Headline("Accuracy", "Not measured", "No human labels have scored this run.")
    if isinstance(main.run, Run):
        tokens = summary["total_tokens"]
        detail = f"for {counted(summary['calls'], 'call')}"
        detail += f" and {counted(tokens, 'token')}" if tokens else ""
        detail += f"; the whole study has spent {dollars(found.spent)}" if found.spent else ""
        yield Headline("Cost", dollars(summary["actual_usage_cost_usd"]), detail)


def attention(found: Findings) -> Iterator[Text]:
    """The gravest first."""
    yield from _missing(found)
    troubled = [(one.name, lines) for one in found.corpus if (lines := [*_of_run(one)])]
    yield from (line for _, lines in troubled[:MOST_RUNS] for line in lines)
    if others := [name for name, _ in troubled[MOST_RUNS:]]:
        yield f"More runs have such gaps: {listed(others)}."
    yield from _of_scores(found)
    for name, summary in found.comparisons.items():
        yield from (f'Comparison "{name}": {note}' for note in summary["notes"])
    for name in found.estimates:
        yield from _of_estimate(found, name)


def _missing(found: Findings) -> Iterator[Text]:
    study = found.study
    if runs := [run.name for run in found.all_runs if run.name not in found.finished]:
        command = Code("rubricate status")
        yield [f"Unfinished or not yet approved: {listed(runs)}. ", command, " says what is left."]
    absent = ["the tuning"] * bool(study.tuned and not found.tunings)
    names = [run.source_name for run in study.validated]
    absent += [f"the holdout scores of {name}" for name in names if name not in found.holdout]
    absent += [f"comparison {n}" for n in found.config.comparisons if n not in found.comparisons]
    absent += [f"estimate {name}" for name in study.estimates if name not in found.estimates]
    if absent:
        yield f"This report still lacks {joined(absent)}."


def _of_run(one: Finished) -> Iterator[Text]:
    summary, start = one.summary, f'Run "{one.name}"'
    if failures := one.failures:
        reasons = joined(f"{n:,} {status}" for status, n in failures.items())
        yield f"{start} has no answer for {counted(sum(failures.values()), 'row')}: {reasons}."
    if cut := summary.get("truncated_rows"):
        yield f"{start} sent only the start of {counted(cut, 'long row')}."
    if dropped := summary.get("dropped_rows"):
        yield f"{start} dropped {counted(dropped, 'duplicate row')}."
    if len(models := summary.get("models_returned", [])) > 1:
        yield f"{start} was answered by more than one version of the model: {listed(models)}."
    if unknown := summary.get("calls_cost_unknown"):
        yield f"{start}: the cost leaves out {counted(unknown, 'call')} that reported no tokens."


def _of_scores(found: Findings) -> Iterator[Text]:
    main = found.main
    if main and not found.config.gold:
        yield [
            "No human labels check this coding, so its accuracy is unknown. ",
            *(Code("rubricate sample 200"), " draws rows to code."),
        ]
    elif main and not found.holdout_of(main):
        yield f'The protocol of run "{main.name}" has not been scored on the holdout.'
    if len(found.looks) > 1:
        yield f"The holdout has been looked at {len(found.looks):,} times. Report every look."
    for name, scores in found.holdout.items():
        for row in scores:
            start, baseline = f"{name}, {row['field']}", real(row["majority_baseline"])
            if baseline is not None and float(row["acc_lo"] or 1) <= baseline:
                yield f"{start}: not clearly better than always giving the commonest label."
            if unsettled := int(row["unsettled"]):
                yield f"{start}: the score leaves out {counted(unsettled, 'unsettled gold row')}."
            if seen := int(row["texts_also_in_dev"]):
                yield f"{start}: the tuning rows hold the text of {counted(seen, 'holdout row')}."
        weak = [
            f"{row['category']} ({measure} {number(row[measure], '.2f')})"
            for row in found.stream(f"validation/{name}/per_category.csv")
            for measure in ("precision", "recall")
            if int(row["n_gold"]) >= FEWEST_ROWS and float(row[measure] or 1) < WEAK
        ]
        if weak:
            yield f'On the holdout, "{name}" is wrong more often than right for {listed(weak)}.'


def _of_estimate(found: Findings, name: str) -> Iterator[Text]:
    estimand, start = found.study.estimates[name], f'Estimate "{name}"'
    yield from (f"{start}: {n}." for n in found.json(f"estimates/{name}/summary.json")["notes"])
    rows = quantities(found.estimates[name], estimand.settings)
    if undefined := [row["label"] for row in rows if real(row["ci_lo"]) is None]:
        yield f"{start} has no interval for {listed(undefined)}."
    outside = [
        row["label"]
        for row in rows
        if None not in map(real, (row["naive"], row["ci_lo"], row["ci_hi"]))
        and not float(row["ci_lo"]) <= float(row["naive"]) <= float(row["ci_hi"])
    ]
    if outside:
        yield f"{start}: the naive value is outside the corrected interval for {listed(outside)}."
    robustness = found.stream(f"estimates/{name}/robustness.csv") if estimand.runs[1:] else ()
    flips = [
        r["quantity"] for r in robustness if (r["kind"], r["status"]) == ("corrected", "flips")
    ]
    if flips:
        yield f"{start}: another way of coding flips the conclusion for {listed(flips)}."
