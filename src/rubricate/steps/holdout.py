"""Locked protocols' answers on the holdout to their scores, and the store's looks to a ledger."""

from rubricate.reports.scoring import accuracy_line
from rubricate.reports.validation import write_ledger, write_validation
from rubricate.results.coded import read_coded
from rubricate.steps.freshness import remember_store
from rubricate.steps.guard import refuse_if_edited, seal
from rubricate.steps.job import Job
from rubricate.store.looks import lock
from rubricate.store.store import Store
from rubricate.study.gold import Gold


def run(job: Job) -> None:
    study, store = job.study, Store(job.study.root)
    for run in study.validated:
        assert study.config.gold
        refuse_if_edited(study, run)
        lock(store, run.source_name, seal(study, run))
        folder = study.results / "validation" / run.source_name
        table = write_validation(
            folder,
            store,
            label=run.label,
            seal=seal(study, run),
            coded=read_coded(run.folder),
            gold=Gold.load(study.results / "gold/gold.parquet"),
            settings=study.config.gold,
        )
        lines = [f"holdout, look {table[0]['look']}, {run.source_name}: {folder / 'scores.csv'}"]
        lines += [f"  {row['field']}: {accuracy_line(row)}" for row in table]
        job.closing_lines.append("\n".join(lines))
    write_ledger(study.results / "validation/ledger.csv", store)
    remember_store(study, "validation", "looks")
