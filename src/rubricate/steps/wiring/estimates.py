"""What the rules that estimate need to know. Every `snakemake` pays for what this imports."""

import re
from collections.abc import Iterable

from rubricate.steps.wiring.measures import READ, Measures, in_folders
from rubricate.store.journal import files_in
from rubricate.study.model import Estimand

CORPUS = "results/estimates/.corpus.parquet"


class Estimates:
    def __init__(self, measures: Measures) -> None:
        self.measures, self.study = measures, measures.study
        self.all = list(self.study.estimates.values())

    @property
    def checks(self) -> list[str]:
        """What must be in order before any request is sent."""
        return [CORPUS] if self.all else []

    @property
    def gold(self) -> list[str]:
        return ["results/gold/gold.parquet"] if self.study.config.gold else []

    @property
    def covariate_inputs(self) -> list[str]:
        study, config = self.study, self.study.config
        runs = [run for estimand in self.all for run in estimand.runs]
        lists = [getattr(run, key, None) for run in runs for key in ("ids_file", "path")]
        files = [study.input_path, *study.field_files, *(study.folder / n for n in lists if n)]
        samples = [path.name for path in files_in(study.root / "store" / "samples")]
        settings = [config.estimates, config.runs, config.input, config.gold, samples]
        return self.measures.depending("covariates", files, [*settings, [r.name for r in runs]])

    @property
    def jobs(self) -> dict[str, list[Estimand]]:
        """Estimates on the same runs share a job, and wait for no other run."""
        groups: dict[tuple[str, ...], list[Estimand]] = {}
        for estimand in self.all:
            groups.setdefault(tuple(_answers([estimand])), []).append(estimand)
        return {
            f"estimate_{number}_{re.sub('[^A-Za-z0-9]', '_', group[0].name)}": group
            for number, group in enumerate(groups.values(), 1)
        }

    def answers(self, estimands: Iterable[Estimand]) -> list[str]:
        return _answers(estimands)

    def tables(self, estimands: Iterable[Estimand]) -> list[str]:
        paths = []
        for estimand in estimands:
            wanted = {
                ".csv": True,
                "/summary.json": True,
                "/differences.csv": estimand.settings.by,
                "/cells.csv": estimand.runs[1:],
                "/robustness.csv": estimand.runs[1:],
                "/placebo.csv": estimand.has_placebos,
            }
            paths += [f"results/estimates/{estimand.name}{end}" for end in wanted if wanted[end]]
        return paths


def _answers(estimands: Iterable[Estimand]) -> list[str]:
    return in_folders((run for e in estimands for run in (*e.runs, *e.placebos.values())), READ)
