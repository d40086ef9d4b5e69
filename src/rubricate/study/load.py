"""From a config file to a `Study`, with every inconsistency reported at once."""

from collections.abc import Collection
from pathlib import Path

from rubricate.errors import Problems, StudyError, suggest
from rubricate.study.codebook import fold
from rubricate.study.config import Config, Prompt, ProtocolSection, RunSection
from rubricate.study.document import Location, read_document
from rubricate.study.estimands import resolve_estimates
from rubricate.study.grids import expand_grids
from rubricate.study.model import ImportedRun, Protocol, Run, Study
from rubricate.study.provider import Execution
from rubricate.study.sections import overridden
from rubricate.study.versions import find_version

DEFAULT_CONFIG = Path("config/config.yaml")
WITH_COLUMNS = {"path", "id_column", "codebook", "identity"}


def load_study(configfile: Path | None = None, root: Path = Path()) -> Study:
    study, problems = load_leniently(configfile, root)
    problems.raise_any()
    return study


def load_leniently(
    configfile: Path | None = None, root: Path = Path(), text: str | None = None
) -> tuple[Study, Problems]:
    """The parts of the study that make sense, and what is wrong with the others."""
    path = configfile or root / DEFAULT_CONFIG
    if text is None and not path.exists():
        raise StudyError(
            f"{path} does not exist. Go to a study's folder, name its config with --configfile, "
            "or start one with: rubricate init DIR"
        )
    document = read_document(path, text)
    resolver = Resolver(Study(root, document, document.parse(Config)))
    resolver.resolve()
    return resolver.study, resolver.problems


class Resolver:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.config = study.config
        self.problems = Problems()
        self.written = self.config.protocols or {
            name: ProtocolSection(provider=name) for name in self.config.providers
        }
        self.protocol_sections, self.grids = expand_grids(study, self.written, self.problems)

    def resolve(self) -> None:
        self.check_input()
        config = self.config
        if not config.providers and not self.only_imports:
            self.report(("providers",), "name a model, such as `providers: {local: {}}`.")
            return
        for name, section in self.protocol_sections.items():
            (self.add_version if section.version else self.add_protocol)(name, section)
        every_protocol = {name: RunSection(protocol=name) for name in self.written}
        for name, run in (config.runs if config.runs or config.tuning else every_protocol).items():
            (self.add_imported if run.columns else self.add_run)(name, run)
        self.check_gold()
        self.add_scored_runs()
        self.check_comparisons()
        resolve_estimates(self.study, self.problems)

    @property
    def only_imports(self) -> bool:
        runs = self.config.runs.values()
        return bool(runs) and all(run.columns for run in runs) and not self.protocol_sections

    def report(self, location: Location, message: str) -> None:
        self.problems.append(self.study.document.problem(location, message))

    def choose(self, location: Location, name: str | None, among: Collection[str]) -> str | None:
        """The entry that `name` refers to. Where there is only one, the name may be left out."""
        if name is None and len(among) == 1:
            return next(iter(among))
        if name is None:
            self.report(location, f"this key is required. {suggest('', list(among))}")
        elif name not in among:
            self.report(location, f'"{name}" is not defined. {suggest(name, list(among))}')
            return None
        return name

    def check_input(self) -> None:
        table = self.config.input
        if self.only_imports and not (table.fields_sent or table.id_column):
            self.report(("input", "id_column"), "name the column of ids.")
        if not (table.fields_sent or table.attachment or self.only_imports):
            self.report(
                ("input", "fields_sent"),
                "name the columns that the model reads, as in `fields_sent: {text: my_column}`.",
            )
        if "record_id" in table.fields_sent:
            self.report(
                ("input", "fields_sent", "record_id"), "this name is taken. Choose another."
            )
        for key in ("required_fields", "field_limits"):
            for name in getattr(table, key):
                self.choose(("input", key), name, table.fields_sent)
        for name, limit in table.field_limits.items():
            if limit.overflow == "truncate" and not limit.max_characters:
                self.report(("input", "field_limits", name), "`truncate` needs max_characters.")
        for name, column in self.config.evaluation.gold_columns.items():
            self.refuse_sent_gold(("evaluation", "gold_columns", name), column)

    def refuse_sent_gold(self, location: Location, column: str) -> None:
        sent = {name.strip().casefold() for name in self.config.input.fields_sent.values()}
        if column.strip().casefold() in sent:
            self.report(
                location,
                f'"{column}" holds gold labels, so the model must not see it. '
                "Remove it from input.fields_sent.",
            )

    def add_protocol(self, name: str, section: ProtocolSection) -> None:
        config = self.config
        grid = (key for key, cells in self.grids.items() if name in cells.values())
        here: Location = ("protocols", next(grid, name)) if config.protocols else ()
        provider_name = self.choose((*here, "provider"), section.provider, config.providers)
        if provider_name is None:
            return
        provider = config.providers[provider_name]
        task = overridden(config.task, section.task)
        own_task = section.codebook or section.task.output_schema
        codebook = section.codebook if own_task else config.codebook
        task.output_schema = section.task.output_schema if own_task else task.output_schema
        if bool(codebook) == bool(task.output_schema):
            self.report((*here, "codebook"), "give either a codebook or task.output_schema.")
            return
        if section.category_order == "reversed" and not codebook:
            self.report((*here, "category_order"), "only a codebook's order can be reversed.")
        if provider.kind == "local":
            task.rows_per_request = 1
        options = provider.options | section.options
        for message in provider.option_problems(options):
            where = here if section.options else ("providers", provider_name)
            self.report((*where, "options"), message)
        self.study.protocols[name] = Protocol(
            name=name,
            label=section.label or name,
            provider_name=provider_name,
            provider=provider,
            codebook_file=codebook,
            prompt=overridden(config.prompt, section.prompt),
            task=task,
            options=options,
            replicates=section.replicates,
            folder=self.study.folder,
            examples=section.examples,
            category_order=section.category_order,
        )

    def add_version(self, name: str, section: ProtocolSection) -> None:
        here, providers = ("protocols", name), self.config.providers
        for key in sorted(section.model_fields_set & {"codebook", "prompt", "options", "examples"}):
            self.report((*here, key), "a stored version has its own. Remove this key.")
        try:
            version = find_version(self.study.root, str(section.version))
        except StudyError as error:
            self.report((*here, "version"), str(error))
            return
        stored = version["definition"]
        fitting = [key for key, one in providers.items() if one.kind == stored["kind"]]
        fitting.sort(key=lambda key: providers[key].model != stored["model"])
        chosen = section.provider or next(iter(fitting), "")
        if chosen not in fitting:
            self.report((*here, "provider"), f"name a provider of kind {stored['kind']}.")
            return
        shape = {key: stored[key] for key in ("reply", "rows_per_request")} | {
            "output_schema": None
        }
        self.study.protocols[name] = Protocol(
            name=name,
            label=section.label or name,
            provider_name=chosen,
            provider=providers[chosen],
            codebook_file=None,
            prompt=Prompt(),
            task=overridden(self.config.task, section.task).model_copy(update=shape),
            options=stored["options"],
            replicates=section.replicates,
            folder=self.study.folder,
            version=version,
        )

    def add_run(self, name: str, section: RunSection) -> None:
        here = ("runs", name.partition("/")[0])
        among = self.written | self.protocol_sections if section.protocol else self.written
        chosen = self.choose((*here, "protocol"), section.protocol, among)
        for cell, own in self.grids.get(chosen or "", {}).items():
            self.add_run(f"{name}/{cell}", section.model_copy(update={"protocol": own}))
        if chosen not in self.study.protocols:
            return
        protocol = self.study.protocols[chosen]
        for key in sorted(section.model_fields_set & WITH_COLUMNS):
            self.report((*here, key), "this goes with `columns`. Add those, or remove this key.")
        if section.sample_size and section.ids_file:
            self.report(here, "give sample_size or ids_file, not both.")
        if section.execution == "batch" and not protocol.provider.has_batches:
            self.report(
                (*here, "execution"),
                f"a provider of kind {protocol.provider.kind} has no batch API. "
                "Use `execution: sync`.",
            )
        whole = not (section.sample_size or section.ids_file)
        self.study.runs[name] = Run(
            name=name,
            protocol=protocol,
            folder=self.study.results / "runs" / name,
            execution=section.execution
            or ("batch" if whole and protocol.provider.has_batches else "sync"),
            sample_size=section.sample_size,
            seed=self.config.evaluation.random_seed if section.seed is None else section.seed,
            ids_file=section.ids_file,
            draw=section.draw,
            texts_file=section.texts_file,
        )
        execution = self.study.runs[name].execution
        if section.shards > 1 and not (execution == "sync" and protocol.provider.is_free("sync")):
            self.report(
                (*here, "shards"),
                "only live calls to a free provider can be split. Remove this key, or if the "
                "server is your own, set its two sync prices to 0.",
            )

    def add_imported(self, name: str, section: RunSection) -> None:
        here = ("runs", name)
        for key in sorted(section.model_fields_set - {"columns", *WITH_COLUMNS}):
            self.report((*here, key), "a run of `columns` asks no model. Remove this key.")
        if not (self.config.codebook or self.config.task.output_schema or self.study.protocols):
            self.report(("codebook",), "give either a codebook or task.output_schema.")
        folder = self.study.results / "runs" / name
        settings = section.model_dump(include=WITH_COLUMNS)
        self.study.imported[name] = ImportedRun(name, folder, section.columns, **settings)

    def check_gold(self) -> None:
        config, gold = self.config, self.config.gold
        needs_gold: list[Location] = [
            *((key,) for key in ("tuning", "validation") if getattr(config, key)),
            *(
                ("protocols", name, "examples")
                for name, p in config.protocols.items()
                if p.examples
            ),
        ]
        if not gold:
            for location in needs_gold:
                self.report(location, "this needs human labels. Add a `gold` section.")
            return
        for name, column in gold.columns.items():
            self.refuse_sent_gold(("gold", "columns", name), column)
        for name, columns in gold.coders.items():
            for column in columns:
                self.refuse_sent_gold(("gold", "coders", name), column)
        if config.tuning and fold(config.tuning.split) == fold(gold.holdout):
            self.report(
                ("tuning", "split"),
                f'"{gold.holdout}" is the holdout. A protocol chosen on it would score too well '
                "there. Tune on another split, and name the winner under `validation`.",
            )

    def add_scored_runs(self) -> None:
        config, study = self.config, self.study
        if not config.gold:
            return
        if tuning := config.tuning:
            written = tuning.protocols or [*self.written, *study.imported]
            names = [own for name in written for own in self.grids.get(name, {"": name}).values()]
            study.tuned = self.scored_runs(
                ("tuning", "protocols"), names, tuning.split, tuning.execution
            )
        names = list(dict.fromkeys(config.validation))
        study.validated = self.scored_runs(("validation",), names, config.gold.holdout, "sync")

    def scored_runs(
        self, here: Location, names: list[str], split: str, execution: Execution
    ) -> list[Run | ImportedRun]:
        study, group = self.study, str(here[0])
        if names and group in self.config.runs:
            self.report(("runs", group), f"this name is taken by `{group}`. Choose another.")
        runs: list[Run | ImportedRun] = []
        for position, name in enumerate(names):
            self.choose((*here, position), name, [*self.protocol_sections, *study.imported])
            if name in study.protocols and name in study.imported:
                self.report((*here, position), f'"{name}" is a protocol and a run. Rename one.')
            if protocol := study.protocols.get(name):
                run = Run(
                    name=f"{group}/{name}",
                    protocol=protocol,
                    folder=study.results / "runs" / group / name,
                    execution=execution if protocol.provider.has_batches else "sync",
                    scored=True,
                    split=split,
                )
                runs.append(study.runs.setdefault(run.name, run))
            elif name in study.imported:
                runs.append(study.imported[name])
        return runs

    def check_comparisons(self) -> None:
        known = list(dict.fromkeys([*self.config.runs, *self.study.runs]))
        known = [run for run in known if not any(k.startswith(f"{run}/") for k in known)]
        for name, comparison in self.config.comparisons.items():
            for run in comparison.runs:
                self.choose(("comparisons", name), run, known)
