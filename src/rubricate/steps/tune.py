"""The protocols' answers on the dev rows to a ranking for each gold field."""

from pathlib import Path

from rubricate.reports.scoring import accuracy_line
from rubricate.reports.tuning import Candidate, distinct_labels, shown_in_tuning, write_tuning
from rubricate.results.coded import read_coded
from rubricate.steps.job import Job
from rubricate.study.gold import Gold


def run(job: Job) -> None:
    study, config = job.study, job.study.config
    assert config.tuning and config.gold
    gold = Gold.load(Path(job.input.gold)).of_split(config.tuning.split)
    shown = shown_in_tuning(study, gold)
    labels = distinct_labels([run.label for run in study.tuned])
    candidates = [
        Candidate(run.source_name, label, position, read_coded(run.folder))
        for position, (run, label) in enumerate(zip(study.tuned, labels, strict=True), 1)
    ]
    for candidate in candidates:
        if malformed := candidate.coded.summary.get("calls_tokens_malformed"):
            job.closing_lines.append(
                f"Warning: {malformed:,} calls of {candidate.name} gave token counts that are not "
                "whole numbers from 0 up. They count as unreported."
            )
    for name in gold.fields:
        folder = study.results / "tuning" / name
        table = write_tuning(folder, name, gold, shown, candidates, config.gold)
        lines = [f"tuning of {name}: {folder / 'table.csv'}"]
        for row in table:
            mark = ", recommended" * (row["recommended"] and len(table) > 1)
            lines.append(f"  {row['protocol']}: {accuracy_line(row)}{mark}")
        if not table:
            lines.append(
                "  It is empty: no protocol answers this field, or no row is left to score."
            )
        job.closing_lines.append("\n".join(lines))
