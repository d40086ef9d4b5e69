"""A merged table for Excel, Stata or SPSS."""

from pathlib import Path

import pandas  # noqa: F401 (the writers hand Arrow tables to it)
import pyarrow.parquet as pq

from rubricate.files import read_json
from rubricate.results.export import export
from rubricate.steps.job import Job
from rubricate.study.labels import spelling
from rubricate.study.schema import AnswerField


def run(job: Job) -> None:
    fields = [
        AnswerField(**described) for described in read_json(Path(job.input.summary))["fields"]
    ]
    categories = {field.column: [*map(spelling, field.labels)] for field in fields if field.labels}
    export(pq.read_table(job.input.merged), Path(job.output[0]), categories)
    job.closing_lines.append(f"Exported: {job.output[0]}")
