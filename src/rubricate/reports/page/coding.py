"""The sections on the runs themselves: labels, failures, comparisons, prompts and notes."""

import json
from collections.abc import Iterator
from itertools import islice

from rubricate.errors import dollars
from rubricate.protocol.definition import Definition
from rubricate.reports.page import charts
from rubricate.reports.page.blocks import (
    Block,
    Cases,
    Figure,
    Number,
    Paragraph,
    Section,
    Table,
    Text,
    Verbatim,
    count,
    counted,
    joined,
    with_limits,
)
from rubricate.reports.page.findings import Findings, Finished, Row
from rubricate.store.notes import read_notes
from rubricate.study.model import Run
from rubricate.study.versions import SHORT

MOST_RUNS_CHARTED = 6
REASONS = {
    "invalid": "the answer did not fit the codebook",
    "truncated": "the reply was cut off at the output limit",
    "refused": "the model declined to answer",
    "missing": "there was no answer for the row",
    "tied": "the replicates were tied",
    "too_long": "the request was too long for the model",
    "rejected": "the provider rejected the request",
    "blank": "there was nothing to send",
}


def runs(found: Findings) -> Iterator[Block]:
    rows = []
    for run in found.all_runs:
        summary = found.finished[run.name].summary if run.name in found.finished else {}
        usd = summary.get("actual_usage_cost_usd")
        rows.append(
            [
                *(run.name if summary else f"{run.name} (unfinished)", found.model_of(run)),
                *map(count, (summary.get("rows"), summary.get("statuses", {}).get("ok"))),
                count(summary.get("total_tokens")),
                count(None) if usd is None else Number(dollars(usd)),
            ]
        )
    note = "Runs of one protocol share answers, which are paid for once, so costs do not add up."
    yield Table("Runs", ["Run", "Model", "Rows", "Coded", "Tokens", "Cost"], rows, note, "runs")


def labels(found: Findings) -> Iterator[Block]:
    for at, one in enumerate(found.corpus[:MOST_RUNS_CHARTED]):
        figures: list[Block] = [*_distributions(one)]
        yield from (
            [Section(f'Distributions in run "{one.name}"', figures, True)]
            if at and figures
            else figures
        )
    yield from runs(found)


def _distributions(one: Finished) -> Iterator[Figure]:
    total = one.summary["rows"]
    for name, counts in one.summary.get("label_counts", {}).items():
        yield Figure(
            f'Distribution of {name} in run "{one.name}"',
            charts.bars(counts, total),
            f"The model's labels for {counted(total, 'row')}, not corrected for its errors.",
            f"labels-{one.name}-{name}",
            f"runs/{one.name}/outputs/merged.csv",
        )


def failures(found: Findings) -> Iterator[Block]:
    failing = [one for one in found.finished.values() if one.failures]
    rows = [
        [one.name, status, REASONS.get(status, ""), count(n)]
        for one in failing
        for status, n in one.failures.items()
    ]
    if rows:
        columns = ["Run", "Status", "Meaning", "Rows"]
        yield Table("Rows without an answer, by reason", columns, rows, name="failures")
    for one in failing[:MOST_RUNS_CHARTED] if found.shows_texts else ():
        source = f"runs/{one.name}/outputs/failures.jsonl"
        shown = {"record_id": "Id", "status": "Status", "message": "Cause", "raw_reply": "Reply"}
        listing = cases(found, "", _json_lines(found, source), shown, source)
        yield Section(f'The failed rows of "{one.name}"', [listing], True)


def _json_lines(found: Findings, source: str) -> Iterator[Row]:
    with (found.study.results / source).open("rb") as lines:
        for failure in map(json.loads, lines):
            yield failure | {"message": found.scrub(failure["message"])}


def cases(
    found: Findings, title: str, rows: Iterator[Row], shown: dict[str, str], source: str
) -> Cases:
    """`shown` gives the heading of each column to show."""
    if not (found.shows_texts or found.config.input.has_plain_ids):
        shown = {key: heading for key, heading in shown.items() if key != "record_id"}
    cells = ([row.get(key) or "" for key in shown] for row in rows)
    return Cases(title, list(shown.values()), cells, source)


def text_columns(found: Findings, source: str, own: int) -> dict[str, str]:
    """The sent fields, which follow the first `own` columns of a table."""
    first = next(found.stream(source), {})
    return {name: name for name in islice(first, own, None)} if found.shows_texts else {}


def agreement_cells(row: Row) -> list[str]:
    return [
        count(row.get("n_compared")),
        with_limits(row, "percent_agreement", "agreement"),
        with_limits(row, "cohens_kappa", "kappa"),
        with_limits(row, "krippendorff_alpha", "alpha"),
    ]


AGREEMENT = ["Rows", "Agreement", "Cohen's kappa", "Krippendorff's alpha"]


def comparisons(found: Findings) -> Iterator[Block]:
    for name, summary in found.comparisons.items():
        rows = [[field, *agreement_cells(row)] for field, row in summary["metrics"].items()]
        note = " ".join(["Brackets hold 95% intervals.", *summary["notes"]])
        title, source = f"Agreement of {joined(summary['runs'])}", f"comparisons/{name}/pairs.csv"
        blocks: list[Block] = [
            Table(title, ["Field", *AGREEMENT], rows, note, f"comparison-{name}", source)
        ]
        if summary.get("served_model_changed") is not None:
            served = [
                [run, _days(found.finished.get(run)), ", ".join(models) or "not reported"]
                for run, models in summary["models_returned"].items()
            ]
            blocks.append(Table("Drift check", ["Run", "Answered", "Served version"], served))
        yield Section(name, [*blocks, _differing(found, name, summary)])


def _days(one: Finished | None) -> str:
    return " to ".join(one.days) if one else ""


def _differing(found: Findings, name: str, summary: Row) -> Cases:
    source, names = f"comparisons/{name}/disagreements.csv", summary["runs"]
    ends = dict(zip("ab" if len(names) == 2 else names, names, strict=True))
    shown = {"record_id": "Id"}
    for field, figures in summary["metrics"].items():
        if found.shows_texts or figures["level"] not in ("text", "nested"):
            shown |= {f"{field}_{end}": f"{field} in {run}" for end, run in ends.items()}
    own = 1 + len(ends) * (len(summary["metrics"]) + 1) + (len(ends) == 2)
    # A row that a run never had is no disagreement.
    rows = (row for row in found.stream(source) if all([*row.values()][own - len(ends) : own]))
    shown |= text_columns(found, source, own)
    return cases(found, "Rows on which they differ", rows, shown, source)


def prompt_parts(found: Findings) -> dict[str, dict[str, str]]:
    """Each protocol's exact words, without the rows' texts if those may not be shared."""
    exact = {name: _parts(definition) for name, definition in found.definitions.items()}
    if found.shows_texts:
        return exact
    from rubricate.reports.page.withheld import Withholder  # It loads Arrow.

    withhold = Withholder(found.study, [text for own in exact.values() for text in own.values()])
    return {
        name: {part: withhold(text) for part, text in own.items()} for name, own in exact.items()
    }


def _parts(definition: Definition) -> dict[str, str]:
    texts = [text for variable in definition.categories.values() for text in variable.values()]
    parts = {
        "System prompt": definition.system,
        "User prompt": definition.user,
        "Compared with": "\n".join(texts),
        "Schema": json.dumps(definition.schema, indent=2, ensure_ascii=False),
    }
    return {part: text for part, text in parts.items() if text}


def prompts(found: Findings) -> Iterator[Block]:
    if found.definitions:
        yield Paragraph("Each request fills the row into the placeholders of the user prompt.")
    protocols = {r.protocol.name: r for r in found.all_runs if isinstance(r, Run)}
    for name, parts in prompt_parts(found).items():
        run, definition = protocols[name], found.definitions[name]
        title = f"{run.label}: {found.model_of(run)}, version {definition.fingerprint[:SHORT]}"
        options = {"Options": json.dumps(definition.options)} if definition.options else {}
        yield Section(title, [Verbatim(*part) for part in (parts | options).items()], True)


def notes(found: Findings) -> Iterator[Block]:
    written = read_notes(found.store)
    if written and not found.shows_texts:
        yield Paragraph(f"Left out, since notes may quote the texts: {len(written):,}.")
    elif written:
        rows: list[list[Text]] = [
            [note.timestamp[:10], note.author, note.run, [found.scrub(note.message)]]
            for note in written
        ]
        yield Table("", ["Date", "Author", "Run", "Note"], rows)
