"""What `results/` and the store hold for the study as it is now. Any part may be missing."""

import csv
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

import msgspec

from rubricate.files import read_json
from rubricate.protocol.definition import DEFINITION, Definition
from rubricate.reports.scrub import Scrubber
from rubricate.results.conventions import FORMULA, MERGED, SUMMARY
from rubricate.store.looks import Look, looks
from rubricate.store.money import Accounts
from rubricate.store.store import Store
from rubricate.study.estimands import has_own_texts
from rubricate.study.model import ImportedRun, Run, Study

Row = dict[str, Any]
GUARD = re.compile(f"^'(?={FORMULA[1:]})")


@dataclass
class Finished:
    run: Run | ImportedRun
    summary: Row

    @property
    def name(self) -> str:
        return self.run.name

    @property
    def failures(self) -> dict[str, int]:
        return {status: n for status, n in self.summary["statuses"].items() if status != "ok"}

    @cached_property
    def days(self) -> list[str]:
        """The first and the last day on which the model answered, in UTC."""
        moments = (self.summary.get(key) for key in ("first_answered_at", "answered_at"))
        return sorted({moment[:10] for moment in moments if moment})


class Findings:
    def __init__(self, study: Study) -> None:
        self.study, self.config, self.store = study, study.config, Store(study.root)
        self.scrub = Scrubber(study)
        self.shows_texts = study.config.sharing.texts
        self.all_runs = study.all_runs
        self.finished = {
            run.name: Finished(run, read_json(run.folder / SUMMARY))
            for run in self.all_runs
            if (run.folder / SUMMARY).exists() and (run.folder / MERGED).exists()
        }

    def stream(self, path: str) -> Iterator[Row]:
        """The rows of a CSV file under `results/`, without the apostrophes for spreadsheets."""
        if not (self.study.results / path).exists():
            return
        csv.field_size_limit(sys.maxsize)
        with (self.study.results / path).open(newline="", encoding="utf-8") as file:
            lines = (
                [GUARD.sub("", cell) if cell[:1] == "'" else cell for cell in line]
                for line in csv.reader(file)
            )
            names = next(lines)
            yield from (dict(zip(names, line, strict=True)) for line in lines)

    def table(self, path: str) -> list[Row]:
        return list(self.stream(path))

    def json(self, path: str) -> Row:
        file = self.study.results / path
        return read_json(file) if file.exists() else {}

    @cached_property
    def corpus(self) -> list[Finished]:
        """The runs outside tuning and validation: that of an estimate first, then by size."""
        estimated = {estimand.runs[0].name for estimand in self.study.estimates.values()}
        runs = [
            one
            for one in self.finished.values()
            if not getattr(one.run, "split", None) and has_own_texts(one.run)
        ]
        return sorted(runs, key=lambda one: (one.name not in estimated, -one.summary["rows"]))

    @cached_property
    def tunings(self) -> dict[str, list[Row]]:
        fields = self.config.gold.fields if self.config.gold and self.study.tuned else []
        return {name: rows for name in fields if (rows := self.table(f"tuning/{name}/table.csv"))}

    @cached_property
    def holdout(self) -> dict[str, list[Row]]:
        names = [run.source_name for run in self.study.validated]
        return {n: rows for n in names if (rows := self.table(f"validation/{n}/scores.csv"))}

    @cached_property
    def gold(self) -> list[Row]:
        return self.table("gold/splits.csv") if self.config.gold else []

    @cached_property
    def agreement(self) -> list[Row]:
        return self.table("gold/agreement.csv") if self.config.gold else []

    @cached_property
    def comparisons(self) -> dict[str, Row]:
        found = {n: self.json(f"comparisons/{n}/comparison.json") for n in self.config.comparisons}
        return {name: summary for name, summary in found.items() if summary}

    @cached_property
    def estimates(self) -> dict[str, list[Row]]:
        return {n: rows for n in self.study.estimates if (rows := self.table(f"estimates/{n}.csv"))}

    @cached_property
    def looks(self) -> list[Look]:
        return looks(self.store)

    @cached_property
    def spent(self) -> float:
        """In all, including protocols that the study no longer has."""
        return sum(charge.usd for charge in Accounts(self.store).charges())

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        """Of each protocol that a run has been planned for."""
        paths = {
            run.protocol.name: path
            for run in self.study.runs.values()
            if (path := run.folder / DEFINITION).exists()
        }
        return {n: msgspec.json.decode(p.read_bytes(), type=Definition) for n, p in paths.items()}

    @cached_property
    def main(self) -> Finished | None:
        """The run that the study is about or, before there is one, the nearest to it."""
        best = [rows[0]["name"] for rows in self.tunings.values()]
        tuned = sorted(self.study.tuned, key=lambda run: run.source_name not in best)
        scored = [self.finished.get(run.name) for run in (*self.study.validated, *tuned)]
        return next(filter(None, [*self.corpus, *scored]), None)

    def holdout_of(self, one: Finished) -> list[Row]:
        """The holdout scores of the protocol behind a run, under whichever name it was scored."""
        keys = ("fingerprint", "replicates")
        for run in self.study.validated:
            scored = self.finished.get(run.name)
            if scored and all(scored.summary.get(key) == one.summary.get(key) for key in keys):
                return self.holdout.get(run.source_name, [])
        return []

    def model_of(self, run: Run | ImportedRun) -> str:
        if isinstance(run, ImportedRun):
            return "labels made elsewhere"
        definition, provider = self.definitions.get(run.protocol.name), run.protocol.provider
        function = PurePath(provider.function or "").name
        return (definition.model if definition else provider.model) or function
