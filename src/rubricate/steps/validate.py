"""Raw responses to valid answers and failures."""

from collections.abc import Iterable

from rubricate.dispatch.plan import Plan
from rubricate.dispatch.tally import Tally
from rubricate.errors import Unfinished
from rubricate.files import replacing, write_json
from rubricate.protocol.packing import encode
from rubricate.providers.registry import wire_for
from rubricate.results.columns import Layout
from rubricate.results.replies import read_replies
from rubricate.results.snapshot import write_tables
from rubricate.results.validated import Validated
from rubricate.steps.job import Job
from rubricate.store.answers import Entry, decode_entry
from rubricate.store.store import Store
from rubricate.study.model import Run, Study


def run(job: Job) -> None:
    for run in job.runs:
        tally = new_tally(job.study, run, job.plan(run))
        with (run.folder / "raw_responses/responses.jsonl").open("rb", buffering=1 << 20) as lines:
            validated = validate(job.study, run, tally, map(decode_entry, lines))
        if tally.pending().any():
            (run.folder / "raw_responses/responses.jsonl").unlink()
            raise Unfinished(f"{run.name}: some rows are to be asked again. Run snakemake again.")
        write_tables(run.folder / "outputs/results", validated.answers())
        with (
            replacing(run.folder / "outputs/failures.jsonl") as scratch,
            scratch.open("wb") as file,
        ):
            file.writelines(encode(failure) + b"\n" for failure in validated.failures())
        write_json(run.folder / "run_reports/usage.json", validated.replies.usage())


def new_tally(study: Study, run: Run, plan: Plan) -> Tally:
    wire = wire_for(plan.definition, run.protocol.provider, study.folder, plan.outline.requests)
    return Tally(plan, wire, Store(study.root))


def validate(study: Study, run: Run, tally: Tally, entries: Iterable[Entry]) -> Validated:
    outline = tally.plan.outline
    layout = Layout(outline.fields, outline.replicates, study.config)
    return Validated(run, tally, read_replies(tally, entries), layout)
