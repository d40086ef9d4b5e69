"""What the rules that measure need to know. Every `snakemake` pays for what this imports."""

from collections.abc import Iterable
from pathlib import Path

from rubricate.steps.freshness import has_seen_store
from rubricate.steps.signature import file_states, imported_files, imported_signature
from rubricate.steps.wiring.runs import Wiring
from rubricate.store.journal import files_in
from rubricate.study.model import ImportedRun, Run

READ = ("outputs/merged.parquet", "run_reports/run_summary.json")
INGESTED = (*READ, "outputs/merged.csv", "outputs/failures.jsonl")
BY_CATEGORY = ("per_category", "confusion", "annotator_test")


class Measures:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring, self.study, self.config = wiring, wiring.study, wiring.study.config

    @property
    def targets(self) -> list[str]:
        compared = [
            f"results/comparisons/{name}/comparison.json" for name in self.config.comparisons
        ]
        return [*self.checks, *self.tuning_tables, *self.holdout_tables, *compared]

    @property
    def checks(self) -> list[str]:
        """What must be in order before any request is sent."""
        return self.ingested + (["results/gold/.guarded"] if self.config.gold else [])

    @property
    def groups(self) -> list[str]:
        """`tuning` and `validation`, if they ask a model. Each is one job to a step."""
        return sorted({run.name.partition("/")[0] for run in self.study.runs.values() if run.split})

    def for_group(self, patterns: Iterable[str], group: str) -> list[str]:
        runs = self.wiring.runs(group)
        return [str(pattern).format(run=run.name) for run in runs for pattern in patterns]

    @property
    def ingested(self) -> list[str]:
        return in_folders(self.study.imported.values(), INGESTED)

    @property
    def ingest_inputs(self) -> list[str]:
        return self.depending("ingest", imported_files(self.study), imported_signature(self.study))

    @property
    def gold_inputs(self) -> list[str]:
        study, config = self.study, self.config
        files = [study.input_path, *study.gold_files, *study.field_files]
        stale = lambda: not has_seen_store(study, "gold", "splits")  # noqa: E731
        return [
            *self.depending("gold", files, [config.gold, config.input, config.evaluation]),
            self.wiring.stamp("stored splits", stale),
        ]

    @property
    def guard_inputs(self) -> list[str]:
        config = self.config
        files = [path for run in self.study.runs.values() for path in run.protocol.files]
        settings = [config.tuning, config.validation, config.runs]
        # A plan is remade whenever its protocol changes.
        return [*self.depending("guard", files, settings), *self.wiring.in_runs("plan.json")]

    @property
    def tuning_inputs(self) -> list[str]:
        stamp = self.depending(
            "tuning", [], [[run.name for run in self.study.tuned], self.config.tuning]
        )
        return [*in_folders(self.study.tuned, READ), *stamp]

    @property
    def tuning_tables(self) -> list[str]:
        fields = self.config.gold.fields if self.config.gold and self.study.tuned else []
        names = ("table", "usage", "pairs", "errors", *BY_CATEGORY)
        return [f"results/tuning/{field}/{name}.csv" for field in fields for name in names]

    @property
    def holdout_inputs(self) -> list[str]:
        stale = lambda: not has_seen_store(self.study, "validation", "looks")  # noqa: E731
        gold = ["results/gold/gold.parquet"] if self.study.validated else []
        looks = self.wiring.stamp("stored looks", stale)
        return [*in_folders(self.study.validated, READ), *gold, looks]

    @property
    def holdout_tables(self) -> list[str]:
        """The ledger outlives the `validation` section."""
        names = [run.name.rpartition("/")[2] for run in self.study.validated]
        if not names and not files_in(self.study.root / "store" / "looks"):
            return []
        tables = [f"{name}/{table}" for name in names for table in ("scores", *BY_CATEGORY)]
        return [f"results/validation/{table}.csv" for table in (*tables, "ledger")]

    def comparison_inputs(self, name: str) -> list[str]:
        comparison = self.config.comparisons[name]
        runs = map(self.study.any_run, comparison.runs)
        return [*in_folders(runs, READ), *self.depending(f"comparison {name}", [], [comparison])]

    def depending(self, name: str, files: list[Path], settings: object) -> list[str]:
        """The files, and a stamp that is renewed when they or the settings change."""
        files = list(dict.fromkeys(files))
        stamp = self.wiring.stamp_of(name, repr([settings, file_states(self.study, files)]))
        return [*(str(path) for path in files if path.is_file()), stamp]


def in_folders(runs: Iterable[Run | ImportedRun], names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys((run.folder / name).as_posix() for run in runs for name in names))
