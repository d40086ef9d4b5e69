"""What has been answered so far, in the merged table's layout. It collects, and buys nothing."""

import pyarrow as pa
import pyarrow.compute as pc

from rubricate.dispatch.asker import Asker
from rubricate.results.merged import PENDING, beside_inputs, merge
from rubricate.results.snapshot import read_columns
from rubricate.results.write import write_csv
from rubricate.steps.job import Job
from rubricate.steps.validate import validate
from rubricate.study.screen import ID


def run(job: Job) -> None:
    [run] = job.runs
    asker = Asker(job.study, run, plan := job.plan(run), job.offline)
    job.closing_lines += asker.refresh()
    validated = validate(job.study, run, asker.tally, asker.tally.unread())
    layout, ids = validated.layout, read_columns(plan, [ID])[ID]
    needed = [ID, layout.own("replicate"), *(field.column for field in layout.fields)]
    results = pa.concat_tables(table.select(needed) for table in validated.answers())
    answers = merge(ids, results, validated.failures(), layout, plan.outline.replicates)
    parts = map(_resolved, beside_inputs(plan, layout, answers))
    write_csv(next(parts), path := run.folder / "provisional.csv", parts)
    count = len(_resolved(answers))
    job.closing_lines.append(f"{run.name}: {count:,} of {len(ids):,} rows so far: {path}")


def _resolved(table: pa.Table) -> pa.Table:
    return table.filter(pc.not_equal(table["status"], PENDING))
