"""The study with its texts: a config that names only what is used, and copies of just that."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rubricate.files import write_text
from rubricate.reports.package.folder import ConfigFolder
from rubricate.reports.page.findings import Findings
from rubricate.results.imported import fingerprint
from rubricate.study import tables
from rubricate.study.linking import key_columns
from rubricate.study.model import Study
from rubricate.study.rows import input_columns, source_of
from rubricate.study.screen import ID, KEEP_JSON_TYPES
from rubricate.study.sections import TableFile
from rubricate.study.tables import LINE, Source, as_text
from rubricate.study.text import read_text
from rubricate.study.variables import covariates_of

Settings = dict[str, Any]
FILE_KEYS = ("codebook", "output_schema", "system_file", "user_file")


def copy_study(found: Findings, folder: ConfigFolder) -> Settings:
    study = found.study
    config = study.config.model_dump(exclude_unset=True, exclude={"budget", "sharing"})
    _keep_used_protocols(study, config)
    _copy_tables(study, config, folder)
    for section in (config, *config.get("protocols", {}).values()):
        _copy_protocol_files(study, section, folder)
    for name, provider in config.get("providers", {}).items():
        _make_public(found, name, provider, folder)
    for run in config.get("runs", {}).values():
        _copy_run_files(study, run, folder)
    return config


def _keep_used_protocols(study: Study, config: Settings) -> None:
    """An unused protocol stays if it adds a label, since scores are laid out by all labels."""
    used = {run.protocol.name for run in study.runs.values()}
    kept = {name: protocol for name, protocol in study.protocols.items() if name in used}
    if replace(study, protocols=kept).fields != study.fields:
        kept = study.protocols
    for name, section in study.config.protocols.items():
        cells = [own for own in study.cells if section.grid and own.startswith(f"{name}.")]
        if any(own in kept for own in cells):
            kept |= {own: study.protocols[own] for own in cells}
        elif name not in kept:
            del config["protocols"][name]
    providers = {protocol.provider_name for protocol in kept.values()}
    config["providers"] = {n: p for n, p in config.get("providers", {}).items() if n in providers}


def _copy_tables(study: Study, config: Settings, folder: ConfigFolder) -> None:
    settings, gold = study.config.input, study.config.gold
    own = source_of(study, settings.path, settings)
    wanted = {own: [*input_columns(study), *covariates_of(study)]}

    def want(path: str | None, how: TableFile, id_column: str | None, columns: list[str]) -> Source:
        source = source_of(study, path, how) if path else own
        joined = source != own or (path and id_column)
        keys = key_columns(settings, source, id_column)[0] if joined else []
        wanted.setdefault(source, []).extend([*keys, *columns])
        return source

    gold_sources = [
        want(path, gold, gold.id_column, gold.named_columns)
        for path in ((gold.path or [""]) if gold else ())
        if gold
    ]
    run_sources = {
        name: want(run.path, TableFile(), run.id_column, list(run.columns.values()))
        for name, run in study.imported.items()
    }
    paths = {source: _copy_table(study, source, names, folder) for source, names in wanted.items()}
    relocate(config["input"], paths[own])
    if gold:
        relocate(config["gold"], [paths[source] for source in gold_sources if gold.path])
    for name, run in study.imported.items():
        if run.path:
            config["runs"][name] |= {"path": paths[run_sources[name]], "identity": fingerprint(run)}
    if settings.attachment and study.attachment_folder:
        config["input"]["attachment"]["directory"] = inside = folder.claim("attachments", "data/")
        column = settings.attachment.column
        names = pc.unique(as_text(tables.read(own, [column])[column])).drop_null().to_pylist()
        for name in filter(str.strip, names):
            (folder.path / inside / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(study.attachment_folder / name, folder.path / inside / name)


def relocate(section: Settings, path: str | list[str]) -> None:
    """The copy's suffix tells how to read it."""
    for key in TableFile.model_fields:
        section.pop(key, None)
    section["path"] = path


def _copy_table(study: Study, source: Source, columns: list[str], folder: ConfigFolder) -> str:
    # One of several gold tables may lack a column. The first name finds the header.
    table = tables.read(source, columns[:1], columns[1:]).drop_columns(LINE)
    sent = () if source.kind in KEEP_JSON_TYPES else study.config.input.fields_sent.values()
    cells = {n: as_text(table[n]) if n in sent else table[n] for n in table.column_names}
    return folder.table(source.path.name.partition(".")[0] or "table", pa.table(cells))


def _copy_protocol_files(study: Study, section: Settings, folder: ConfigFolder) -> None:
    for key in FILE_KEYS:
        if section.get(key):
            section[key] = folder.copy(study.folder / section[key])
    for context in section.get("context", {}).values():
        context["path"] = folder.copy(study.folder / context["path"])
    variants = section.get("grid", {}).get("prompt", {}).values()
    for inner in filter(None, [section.get("prompt"), section.get("task"), *variants]):
        _copy_protocol_files(study, inner, folder)


def _make_public(found: Findings, name: str, settings: Settings, folder: ConfigFolder) -> None:
    study, provider = found.study, found.config.providers[name]
    settings.pop("resources", None)
    if provider.base_url:
        settings["base_url"] = provider.address
    if provider.serve:
        settings["serve"] = found.scrub(provider.serve)
    if provider.function:
        source, _, function = provider.function.rpartition(":")
        copy = folder.claim(Path(source).name)
        write_text(folder.path / copy, found.scrub(read_text(study.folder / source)))
        settings["function"] = f"{copy}:{function}"
        # The fingerprint covers the source file as it was, with any key in it.
        for own, definition in found.definitions.items():
            if study.protocols[own].provider_name == name and not study.protocols[own].version:
                settings["identity"] = definition.identity


def _copy_run_files(study: Study, run: Settings, folder: ConfigFolder) -> None:
    settings = study.config.input
    run.pop("shards", None)
    if run.get("codebook"):
        run["codebook"] = folder.copy(study.folder / run["codebook"])
    if run.get("ids_file"):
        path = study.folder / run["ids_file"]
        ids = [id_ for id_, _ in tables.read_ids(path, settings.id_column)]
        run["ids_file"] = folder.table(path.stem, pa.table({ID: ids}))
    if run.get("texts_file"):
        path, sent = study.folder / run["texts_file"], list(settings.fields_sent.values())
        plain = path.suffix.lower() == ".txt" and len(set(sent)) == 1
        copy = folder.copy(path) if plain else _copy_table(study, Source(path), sent, folder)
        run["texts_file"] = copy
