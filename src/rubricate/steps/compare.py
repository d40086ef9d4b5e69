"""Merged runs to their agreement, and the rows on which they differ."""

from rubricate.reports.comparison import write_comparison
from rubricate.results.coded import read_coded
from rubricate.steps.job import Job
from rubricate.study.compared import compared_fields


def run(job: Job) -> None:
    study, name = job.study, job.wildcards.name
    settings, sent = study.config.comparisons[name], list(study.config.input.fields_sent)
    runs = {run: read_coded(study.any_run(run).folder, sent) for run in settings.runs}
    folder = study.results / "comparisons" / name
    summary = write_comparison(folder, runs, compared_fields(study, name), settings.tolerance, sent)
    lines = [f"comparison {name}: {folder / 'comparison.json'}"]
    lines += [
        f"  {field}: {found['percent_agreement']:.1%} agreement on {found['n_compared']:,} rows"
        for field, found in summary["metrics"].items()
        if found["n_compared"]
    ]
    if summary["served_model_changed"] is False:
        lines.append("  The served model version is the same.")
    job.closing_lines.append("\n".join([*lines, *(f"  {note}" for note in summary["notes"])]))
