"""The study without its texts: ids, covariates and gold labels, and each run as a column."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from rubricate.files import write_json
from rubricate.reports.package.folder import ConfigFolder, write_yaml
from rubricate.reports.package.records import write_records
from rubricate.reports.package.whole import Settings, relocate
from rubricate.reports.page.findings import Findings
from rubricate.reports.tuning import shown_in_tuning
from rubricate.results.coded import Coded, read_coded
from rubricate.results.corpus import blank_rows
from rubricate.store.samples import stored_samples
from rubricate.store.splits import placements
from rubricate.study.gold import Gold
from rubricate.study.gold_tables import link_tables
from rubricate.study.labels import spell_nulls
from rubricate.study.linking import link
from rubricate.study.model import ImportedRun, Run
from rubricate.study.rows import read_rows
from rubricate.study.schema import AnswerField
from rubricate.study.screen import ID
from rubricate.study.tables import LINE, as_text
from rubricate.study.tables.values import Column
from rubricate.study.variables import covariates_of

STAND_IN, SPLIT, SHOWN = "text_withheld", "split_in_study", "shown_in_a_prompt"
MAY_QUOTE = ("text", "nested")


@dataclass
class Textless:
    found: Findings
    folder: ConfigFolder
    names: dict[str, str] = field(default_factory=dict)
    """What each run is called in the package."""

    def __post_init__(self) -> None:
        self.study, self.rows = self.found.study, read_rows(self.found.study)
        self.fields = {n: f for n, f in self.study.fields.items() if f.level not in MAY_QUOTE}
        self.numbers = pa.array(np.arange(1, len(self.rows.ids) + 1)).cast(pa.string())

    def public(self, ids: Column) -> Column:
        """The ids themselves, or the rows' numbers if the ids come from the texts."""
        if self.study.config.input.has_plain_ids:
            return ids
        return self.numbers.take(pc.index_in(ids, self.rows.ids))

    def write(self) -> Settings:
        config = self.study.config.model_dump(
            exclude_unset=True, include={"project", "gold", "estimates"}
        )
        config["evaluation"] = {"random_seed": self.study.config.evaluation.random_seed}
        in_input = self._gold(config)
        config["input"] = self._input(in_input)
        config |= self._codebook("codebook", self.fields.values())
        config["runs"] = self._runs()
        scored = {
            key: [run.source_name for run in runs if run.source_name in config["runs"]]
            for key, runs in (("tuning", self.study.tuned), ("validation", self.study.validated))
        }
        if "gold" in config and scored["tuning"] and self.study.config.tuning:
            config["tuning"] = {"protocols": scored["tuning"]}
            config["tuning"]["split"] = self.study.config.tuning.split
        config["validation"] = scored["validation"] if "gold" in config else []
        for name, estimand in self.study.estimates.items():
            config["estimates"][name]["run"] = [self.names[run.name] for run in estimand.runs]
            config["estimates"][name].pop("placebo", None)
        return config

    def _input(self, more: dict[str, Column]) -> Settings:
        # Estimates leave blank rows out, so they must still be told from the others.
        stand_in = pc.if_else(blank_rows(self.rows), None, self.numbers)
        cells = {ID: self.public(self.rows.ids), STAND_IN: stand_in}
        if covariates := covariates_of(self.study):
            table = link(self.rows, None, None, covariates).table
            cells = cells | {name: table[name] for name in covariates if name != ID}
        path = self.folder.table("rows", pa.table(cells | more))
        return {"path": path, "id_column": ID, "fields_sent": {STAND_IN: STAND_IN}}

    def _gold(self, config: Settings) -> dict[str, Column]:
        """Returns the columns that belong in the input. Splits become a column."""
        settings = self.study.config.gold
        if not settings or self.fields.keys().isdisjoint(settings.fields):
            config.pop("gold", None)
            return {}
        kept = {
            key: {name: own for name, own in getattr(settings, key).items() if name in self.fields}
            for key in ("columns", "coders", "tolerance")
        }
        settings = settings.model_copy(update=kept | {"split_column": None})
        gold = Gold.load(self.study.results / "gold/gold.parquet")
        tuning = self.study.config.tuning
        tuned = gold.of_split(tuning.split) if tuning else gold
        shown = pc.is_in(gold.ids, tuned.where(shown_in_tuning(self.study, tuned)).ids)
        splits = pc.if_else(shown, SHOWN, pa.array(gold.splits, pa.string()))
        paths, cells = [], {}
        for linked in link_tables(self.study, self.rows, settings):
            table = linked.table.drop_columns(LINE)
            cells = {n: table[n] for n in settings.named_columns if n in table.column_names}
            cells[SPLIT] = splits.take(pc.index_in(linked.ids, gold.ids))
            if settings.path:
                paths.append(
                    self.folder.table("gold", pa.table({ID: self.public(linked.ids)} | cells))
                )
        section = config["gold"]
        relocate(section, paths)
        for key in ("split", "id_column", "stratify", "seed"):
            section.pop(key, None)
        section |= {key: own for key, own in kept.items() if key in section}
        section["split_column"] = SPLIT
        return {} if paths else cells

    def _codebook(self, stem: str, fields: Iterable[AnswerField]) -> Settings:
        """Labels alone, since definitions may quote the texts. The prompts have the rest."""
        fields = list(fields)
        if all(_fits_codebook(one) for one in fields):
            path = self.folder.claim(f"{stem}.yaml")
            variables = {
                one.name: {"type": one.level, "categories": one.labels, "optional": one.optional}
                for one in fields
            }
            write_yaml(self.folder.path / path, {"variables": variables})
            return {"codebook": path}
        path = self.folder.claim(f"{stem}.json")
        properties = {one.name: _schema(one) for one in fields}
        required = [one.name for one in fields if not one.optional]
        schema = {"type": "object", "properties": properties, "required": required}
        write_json(self.folder.path / path, schema)
        return {"task": {"output_schema": path}}

    def _runs(self) -> Settings:
        """A scored protocol is one run, of its tuning rows and its holdout rows."""
        groups: dict[str, dict[str, Run | ImportedRun]] = {}
        for run in (*self.study.tuned, *self.study.validated):
            self.names[run.name] = run.source_name
            groups.setdefault(run.source_name, {})[run.name] = run
        for one in (one for one in self.found.corpus if one.name not in self.names):
            name = one.name.replace("/", ".")
            while name in groups:
                name += ".run"
            self.names[one.name], groups[name] = name, {one.name: one.run}
        runs = {name: self._run(name, list(own.values())) for name, own in groups.items()}
        return {name: run for name, run in runs.items() if run}

    def _run(self, name: str, parts: list[Run | ImportedRun]) -> Settings:
        coded = [read_coded(part.folder) for part in parts]
        fields = {n: own for n, own in coded[0].fields.items() if n in self.fields}
        if not fields:
            return {}
        table = pa.concat_tables(
            pa.table(
                {ID: self.public(one.ids)}
                | {own.column: self._cells(one, n) for n, own in fields.items()}
                | {"status": as_text(one.statuses)}
            )
            for one in coded
        )
        run = {
            "path": self.folder.table(name, table, "data/labels/"),
            "columns": {n: own.column for n, own in fields.items()},
            "identity": coded[0].summary["fingerprint"],
        }
        differs = any(own != self.fields[n] for n, own in fields.items())
        if differs and all(map(_fits_codebook, fields.values())):
            run |= self._codebook(f"codebook-{name}", fields.values())
        return run

    def _cells(self, coded: Coded, name: str) -> pa.ChunkedArray:
        labels = coded.labels(name)
        spells_null = self.fields[name].spells_null
        return spell_nulls(labels, coded.answered(name)) if spells_null else as_text(labels)

    def copy_samples(self, store: Path) -> None:
        """Estimates from a drawn sample need its frame, which is ids and probabilities alone."""

        def renamed(ids: list[str]) -> list[str]:
            public = self.public(pa.array(ids, pa.string())).to_pylist()
            return [id_ or f"removed-{at}" for at, id_ in enumerate(public)]

        if samples := stored_samples(self.found.store):
            for sample in samples:
                sample.drawn = renamed(sample.drawn)
                sample.frame = [replace(one, ids=renamed(one.ids)) for one in sample.frame]
            write_records(store, "samples", samples)
            drawn = (one for one in placements(self.found.store) if one.probabilities)
            write_records(store, "splits", (replace(one, ids=renamed(one.ids)) for one in drawn))


def _fits_codebook(answer: AnswerField) -> bool:
    is_text = all(isinstance(label, str) and label.strip() for label in answer.labels)
    return is_text and not (answer.level == "nominal" and len(answer.labels) < 2)


def _schema(answer: AnswerField) -> dict[str, Any]:
    choice = {"enum": answer.labels}
    if answer.level == "multi":
        return {"type": "array", "items": choice}
    return choice if answer.labels else {"type": answer.level}
