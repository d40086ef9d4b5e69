"""Tables of human labels to a gold set with stored splits, and the agreement of its coders."""

from collections import Counter

import numpy as np

from rubricate.reports.design import pooled
from rubricate.reports.gold import write_gold
from rubricate.steps.freshness import remember_store
from rubricate.steps.job import Job
from rubricate.store.splits import load_gold, place_new
from rubricate.store.store import Store
from rubricate.study.gold import UNSETTLED
from rubricate.study.rows import read_rows


def run(job: Job) -> None:
    study, folder = job.study, job.study.results / "gold"
    rows = read_rows(study)
    gold = pooled(study, rows, load_gold(study, rows))
    place_new(Store(study.root), gold)
    assert study.config.gold
    write_gold(folder, gold, study.config.gold)
    remember_store(study, "gold", "splits")
    sizes = ", ".join(f"{size:,} {split}" for split, size in sorted(Counter(gold.splits).items()))
    job.closing_lines.append(f"gold: {len(gold):,} labelled rows: {sizes}.")
    for name in gold.fields:
        if unsettled := np.sum(gold.settled_by(name) == UNSETTLED):
            job.closing_lines.append(
                f"  Unsettled rows of {name}, which no score counts: {unsettled:,}. They are in "
                f"{folder / 'disagreements.csv'}; give each a final label."
            )
