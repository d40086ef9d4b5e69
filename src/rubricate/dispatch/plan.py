"""A prepared run, as its folder holds it.

A unit is a distinct row, and units stand in the order of their hashes. A key is one answer that
the run needs, numbered `(replicate - 1) * units + unit`.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from io import BytesIO, FileIO
from pathlib import Path
from typing import BinaryIO, Self

import msgspec
import numpy as np

from rubricate.files import read_json, write_json
from rubricate.protocol.definition import DEFINITION, Definition
from rubricate.protocol.packing import BYTES_PER_TOKEN, Packer, Unit
from rubricate.protocol.request import Attachment, Request
from rubricate.study.provider import Execution
from rubricate.study.schema import AnswerField

OUTLINE = "plan.json"
ROWS = "input_snapshot/canonical_input.parquet"
ROW_UNITS = "input_snapshot/row_units.npy"
UNITS = "input_snapshot/units.jsonl"
HASHES = "input_snapshot/unit_hashes.txt"
UNIT_IDS = "input_snapshot/unit_ids.json"
INDEX = "input_snapshot/unit_index.npy"
DROPPED = "input_snapshot/dropped_rows.txt"
TRUNCATED = "__truncated__"

INDEX_COLUMNS = [("offset", "i8"), ("length", "i8"), ("expected", "f8"), ("most", "f8")]
# What a provider may add to a request: roles, and its own words about the schema.
HIDDEN_TOKENS = 500
IN_MEMORY_BYTES = 50_000_000

_decode_unit = msgspec.json.Decoder(Unit).decode


class Segment(msgspec.Struct):
    start: int
    stop: int = 0
    requests: int = 0
    bytes: int = 0


class Outline(msgspec.Struct, kw_only=True):
    run: str
    signature: str
    """Of the config and files that the plan was made from."""
    fingerprint: str
    draw: int
    replicates: int
    execution: Execution
    max_output_tokens: int
    max_attempts: int
    scored: bool
    fields: list[AnswerField]
    rows: int
    blank_rows: int
    truncated_rows: int
    dropped_rows: int
    units: int
    frame_bytes: int = 0
    """The part of a request that is the same for all rows."""
    segments: list[Segment] = []

    @property
    def keys(self) -> int:
        return self.units * self.replicates

    @property
    def requests(self) -> int:
        return sum(segment.requests for segment in self.segments)


class Plan:
    def __init__(self, folder: Path, outline: Outline, attachments: Path | None = None) -> None:
        self.folder = folder
        self.outline = outline
        self.definition = msgspec.json.decode((folder / DEFINITION).read_bytes(), type=Definition)
        self.packer = Packer(self.definition, outline.max_output_tokens)
        self._attachments = attachments or Path()
        self.share = range(outline.units)
        """The units that this job answers for. A shard narrows it before the plan is used."""
        self.title = outline.run

    @classmethod
    def read(cls, folder: Path, attachments: Path | None = None) -> Self:
        outline = msgspec.json.decode((folder / OUTLINE).read_bytes(), type=Outline)
        return cls(folder, outline, attachments)

    def mark_complete(self) -> None:
        write_json(self.folder / OUTLINE, msgspec.to_builtins(self.outline))

    @cached_property
    def hashes(self) -> list[str]:
        return (self.folder / HASHES).read_bytes().decode().split()

    @cached_property
    def unit_of(self) -> dict[str, int]:
        return dict(zip(self.hashes[self.share.start : self.share.stop], self.share, strict=True))

    @property
    def share_keys(self) -> int:
        return len(self.share) * self.outline.replicates

    @cached_property
    def ids(self) -> list[str]:
        """The id of each unit's first row."""
        return read_json(self.folder / UNIT_IDS)

    @cached_property
    def index(self) -> np.ndarray:
        """Where each unit is in `UNITS`, and the tokens that it adds to a request."""
        return np.load(self.folder / INDEX)

    @cached_property
    def _units(self) -> tuple[BinaryIO, memoryview, memoryview]:
        offsets, lengths = (self.index[name].copy().data for name in ("offset", "length"))
        path = self.folder / UNITS
        small = path.stat().st_size < IN_MEMORY_BYTES
        return BytesIO(path.read_bytes()) if small else FileIO(path), offsets, lengths

    def unit(self, key: int) -> Unit:
        file, offsets, lengths = self._units
        unit = key % self.outline.units
        file.seek(offsets[unit])
        return _decode_unit(file.read(lengths[unit]))

    def replicate(self, key: int) -> int:
        return key // self.outline.units + 1

    def row_hashes(self, keys: list[int]) -> list[str]:
        return [self.hashes[key % self.outline.units] for key in keys]

    def keys_of(self, rows: list[str], replicate: int) -> list[int | None]:
        """The key of each of these row hashes; None for one that this run does not need."""
        if replicate > self.outline.replicates:
            return [None] * len(rows)
        first, unit_of = (replicate - 1) * self.outline.units, self.unit_of
        return [first + unit_of[row] if row in unit_of else None for row in rows]

    def rows_by_replicate(self, keys: np.ndarray) -> list[list[str]]:
        """A mask of keys in terms that hold in any plan: for each replicate, the rows' hashes."""
        by_replicate = keys.reshape(self.outline.replicates, self.outline.units)
        return [self.row_hashes(np.flatnonzero(units).tolist()) for units in by_replicate]

    def holding(self, rows_by_replicate: Iterable[list[str]]) -> np.ndarray:
        keys = np.zeros(self.outline.keys, bool)
        for replicate, rows in enumerate(rows_by_replicate, 1):
            keys[[key for key in self.keys_of(rows, replicate) if key is not None]] = True
        return keys

    def request(self, keys: list[int]) -> tuple[Request, int, int]:
        """The request for these keys, with the input tokens to expect and the most it can have."""
        units = [self.unit(key) for key in keys]
        file = units[0].file
        attachment = file and Attachment(
            self._attachments / file["name"],
            file["media_type"],
            file["sha256"],
            file["size"],
            file["tokens"],
        )
        request = self.packer.request(units, self.replicate(keys[0]), attachment or None)
        size = self.packer.text_bytes(request)
        expected, most = -(-size // BYTES_PER_TOKEN), size + HIDDEN_TOKENS
        if file:
            return request, expected + file["tokens"], most + file["most_tokens"]
        return request, expected, most

    @cached_property
    def _breaks(self) -> list[int]:
        """The keys at which a new pack must start."""
        replicates = range(0, self.outline.keys + 1, max(1, self.outline.units))
        return sorted({*replicates, *(segment.start for segment in self.outline.segments)})

    def packs(self, keys: Iterable[int], size: int | None = None) -> Iterator[list[int]]:
        """Ascending keys in groups that can share a request."""
        size = size or self.definition.rows_per_request
        pack: list[int] = []
        end = 0
        for key in keys:
            if pack and (len(pack) == size or key >= end):
                yield pack
                pack = []
            if key >= end:
                end = self._breaks[bisect_right(self._breaks, key)]
            pack.append(key)
        if pack:
            yield pack

    def in_segments(self, numbers: Iterable[int]) -> np.ndarray:
        chosen = np.zeros(self.outline.keys, bool)
        for number in numbers:
            segment = self.outline.segments[number]
            chosen[segment.start : segment.stop] = True
        return chosen
