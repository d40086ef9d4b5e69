"""All results to one page, and to the pieces of a paper."""

from rubricate.reports.checksums import RESULT_SUMS, result_tables, write_sums
from rubricate.reports.page.build import REPORT, write_report
from rubricate.steps.job import Job


def run(job: Job) -> None:
    study = job.study
    write_report(study)
    write_sums(study.results / RESULT_SUMS, result_tables(study))
    job.closing_lines.append(f"Report: {study.results / REPORT}")
