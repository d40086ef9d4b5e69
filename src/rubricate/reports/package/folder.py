"""The package's `config/`, as it is being filled."""

import json
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from rubricate.errors import StudyError
from rubricate.files import replacing, write_text
from rubricate.results.write import write_csv
from rubricate.study import tables
from rubricate.study.document import Unquoted, typed
from rubricate.study.tables import Source
from rubricate.study.tables.values import empty_rows


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Quoted wherever rubricate, and not only PyYAML, would read something else."""
        plain = typed(Unquoted(text)) == text
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def write_yaml(path: Path, content: Any) -> None:
    plain = json.loads(json.dumps(content))
    write_text(path, yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True))


@dataclass
class ConfigFolder:
    """Each method returns the path that the config is to name. None leaves the folder."""

    path: Path
    columns: dict[str, list[str]] = field(default_factory=dict)
    """Of each table that has been written."""
    _copied: dict[Path, str] = field(default_factory=dict)
    _taken: set[str] = field(default_factory=lambda: {"config.yaml"})

    def claim(self, name: str, inside: str = "") -> str:
        name = re.sub(r"[^A-Za-z0-9_.+=-]+", "_", name).lstrip(".")
        chosen, number = f"{inside}{name}", 1
        while chosen.lower() in self._taken:
            number += 1
            chosen = f"{inside}{number}-{name}"
        self._taken.add(chosen.lower())
        (self.path / chosen).parent.mkdir(parents=True, exist_ok=True)
        return chosen

    def copy(self, file: Path) -> str:
        if file not in self._copied:
            self._copied[file] = self.claim(file.name)
            shutil.copyfile(file, self.path / self._copied[file])
        return self._copied[file]

    def table(self, stem: str, table: pa.Table, inside: str = "data/") -> str:
        """As CSV if that gives every cell and type back, and else as Parquet."""
        if any(empty_rows(batch).any() for batch in table.to_batches()):
            # A row with no cell at all would be skipped, and the later ones would move up.
            table = table.append_column("row_number_", pa.array(np.arange(1, len(table) + 1)))
        name = self.claim(f"{stem}.csv", inside)
        if not _survives_as_csv(table, self.path / name):
            (self.path / name).unlink(missing_ok=True)
            name = name.removesuffix(".csv") + ".parquet"
            with replacing(self.path / name) as scratch:
                pq.write_table(table, scratch)
        self.columns[name] = table.column_names
        return name


def _survives_as_csv(table: pa.Table, path: Path) -> bool:
    if all(kind == pa.string() for kind in table.schema.types):
        write_csv(table, path)
        with suppress(StudyError):
            back = tables.read(Source(path), table.column_names)
            return back.select(table.column_names).equals(table)
    return False
