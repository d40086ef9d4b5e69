"""All results to one page, and to the pieces of a paper."""

import shutil

from rubricate.reports.checksums import RESULT_SUMS, result_tables, write_sums
from rubricate.reports.page.build import REPORT, write_report
from rubricate.steps.job import Job


def run(job: Job) -> None:
    study = job.study
    package = study.results / "replication"
    if not study.config.sharing.texts and (package / "deposited" / "runs").exists():
        shutil.rmtree(package)  # It has the texts, and would pass for a package without them.
    write_report(study)
    write_sums(study.results / RESULT_SUMS, result_tables(study))
    job.closing_lines.append(f"Report: {study.results / REPORT}")
