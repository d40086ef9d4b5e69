"""One estimate's rows, for a model that rubricate does not fit."""

from dataclasses import replace
from pathlib import Path

from rubricate.errors import Problems
from rubricate.reports.dsl import write_dsl
from rubricate.results.corpus import read_corpus
from rubricate.steps.estimate import labels_of, read_evidence, target_of
from rubricate.steps.job import Job
from rubricate.study.rows import read_rows
from rubricate.study.variables import variables_of


def run(job: Job) -> None:
    study, problems = job.study, Problems()
    estimand = study.estimates[job.wildcards.name]
    variables, reference = variables_of(study, estimand), estimand.runs[0]
    named = [*variables.covariates, *estimand.settings.columns]
    columns = list(dict.fromkeys([*named, *study.config.input.columns_preserved]))
    corpus = read_corpus(read_rows(study), columns, variables.covariates, problems)
    problems.raise_any()
    target = target_of(replace(read_evidence(job), corpus=corpus), estimand, variables, reference)
    write_dsl(Path(job.output[0]), target, labels_of(target, reference), columns)
    job.closing_lines.append(f"{len(target):,} rows for dsl: {job.output[0]}")
