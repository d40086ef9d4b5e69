"""From the selected rows to a plan: its snapshot, its requests and their segments."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rubricate.dispatch import plan as paths
from rubricate.dispatch.plan import HIDDEN_TOKENS, Outline, Plan, Segment
from rubricate.errors import Problems, listed
from rubricate.files import write_json, write_text
from rubricate.protocol.definition import Definition
from rubricate.protocol.packing import BYTES_PER_TOKEN, Packer, Unit, encode
from rubricate.providers import attachments
from rubricate.providers.registry import wire_for
from rubricate.study.model import Run, Study
from rubricate.study.rows import Rows
from rubricate.study.screen import BLANK, ID
from rubricate.study.tables import as_text

FOLDERS = ("input_snapshot", "project_snapshot", "api_requests")
# A real line has a longer id than the plan's, a line break, and a share of the batch's brackets.
LINE_ALLOWANCE = 40


def make_plan(
    study: Study,
    run: Run,
    definition: Definition,
    rows: Rows,
    selected: np.ndarray,
    folder: Path,
    signature: str,
) -> Plan:
    """Write all of the plan but its outline, which marks it as complete."""
    (folder / paths.OUTLINE).unlink(missing_ok=True)
    for name in FOLDERS:
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True)
    write_json(folder / paths.DEFINITION, msgspec.to_builtins(definition))
    task = run.protocol.task
    snapshot = _Snapshot(rows, definition, Packer(definition, task.max_output_tokens).places_id)
    snapshot.write(selected, folder)
    if rows.dropped:
        write_text(folder / paths.DROPPED, "".join(f"{line}\n" for line in rows.dropped))
    outline = Outline(
        run=run.name,
        signature=signature,
        fingerprint=definition.fingerprint,
        draw=run.draw,
        replicates=run.protocol.replicates,
        execution=run.execution,
        max_output_tokens=task.max_output_tokens,
        max_attempts=task.max_attempts,
        scored=run.scored,
        fields=run.protocol.fields,
        rows=len(snapshot.row_units),
        blank_rows=snapshot.row_units.count(-1),
        truncated_rows=snapshot.truncated,
        dropped_rows=len(rows.dropped),
        units=len(snapshot.numbers),
    )
    del snapshot
    _write_requests(study, run, Plan(folder, outline, study.attachment_folder))
    return Plan(folder, outline, study.attachment_folder)


class _Snapshot:
    """The selected rows, and the distinct units among them."""

    def __init__(self, rows: Rows, definition: Definition, places_id: bool) -> None:
        self.rows = rows
        self.kind = definition.kind
        self.places_id = places_id
        self.limits = {
            name: limit.max_characters
            for name, limit in rows.settings.field_limits.items()
            if limit.max_characters and limit.overflow == "truncate"
        }
        self.problems = Problems()
        self.numbers: dict[str, int] = {}
        self.ids: list[str] = []
        self.lengths: list[int] = []
        self.row_units: list[int] = []
        self.truncated = 0

    def write(self, selected: np.ndarray, folder: Path) -> None:
        with ExitStack() as stack:
            units = stack.enter_context((folder / paths.UNITS).open("wb"))
            parquet = None
            for batch in self.rows.batches(selected):
                cuts = self._add_units(batch, units)
                batch = batch.drop_columns(BLANK).append_column(paths.TRUNCATED, cuts)
                parquet = parquet or stack.enter_context(
                    pq.ParquetWriter(folder / paths.ROWS, batch.schema, use_dictionary=False)
                )
                if len(batch):
                    parquet.write(batch)
        self.problems.raise_any()
        self._write_index(folder)

    def _add_units(self, batch: pa.RecordBatch, file: BinaryIO) -> pa.Array:
        """Returns what was cut from each row."""
        sent = self.rows.sent(batch)
        cuts = [self._truncate(fields) for fields in sent] if self.limits else [None] * len(sent)
        attachment = self.rows.settings.attachment
        names = as_text(batch[attachment.column]).to_pylist() if attachment else [None] * len(sent)
        cells = zip(batch[ID].to_pylist(), sent, names, batch[BLANK].to_pylist(), strict=True)
        for id_, fields, name, blank in cells:
            if blank:
                self.row_units.append(-1)
                continue
            unit = Unit(fields, id_ if self.places_id else None, self._file(name) if name else None)
            number = self.numbers.setdefault(unit.hash(), len(self.ids))
            self.row_units.append(number)
            if number == len(self.ids):
                self.ids.append(id_)
                self.lengths.append(file.write(encode(unit) + b"\n"))
        return pa.array(cuts, pa.string())

    def _truncate(self, fields: dict[str, Any]) -> str | None:
        cuts = {}
        for name, limit in self.limits.items():
            if isinstance(cell := fields[name], str) and len(cell) > limit:
                cuts[name] = {"original_length": len(cell), "sent_length": limit}
                fields[name] = cell[:limit]
        self.truncated += bool(cuts)
        return encode(cuts).decode() if cuts else None

    def _file(self, name: str) -> dict[str, Any] | None:
        facts = self.rows.files.get(name)
        if facts is None:
            return None
        self.problems += filter(None, [attachments.refusal(self.kind, facts)])
        expected, most = attachments.tokens(self.kind, facts)
        return msgspec.structs.asdict(facts) | {"tokens": expected, "most_tokens": most}

    def _write_index(self, folder: Path) -> None:
        hashes = np.array(list(self.numbers), "S32")
        order = np.argsort(hashes)
        lengths = np.array(self.lengths, np.int64)
        index = np.zeros(len(order), paths.INDEX_COLUMNS)
        index["offset"], index["length"] = (np.cumsum(lengths) - lengths)[order], lengths[order]
        np.save(folder / paths.INDEX, index)
        rank = np.append(np.argsort(order), -1)
        np.save(folder / paths.ROW_UNITS, rank[self.row_units])
        (folder / paths.HASHES).write_bytes(np.char.add(hashes[order], b"\n").tobytes())
        write_text(
            folder / paths.UNIT_IDS, encode([self.ids[at] for at in order.tolist()]).decode()
        )


def _write_requests(study: Study, run: Run, plan: Plan) -> None:
    """Fill in the outline's segments and the index's tokens on the way. A draft, outside the
    run's folder, needs only those."""
    outline, provider = plan.outline, run.protocol.provider
    size = plan.definition.rows_per_request
    wire = wire_for(plan.definition, provider, study.folder, -(-outline.keys // size))
    most_requests = min(provider.max_requests_per_batch or np.inf, wire.max_batch_requests)
    most_bytes = min(provider.max_batch_bytes or np.inf, wire.max_batch_bytes)
    empty = Unit(dict.fromkeys(study.config.input.fields_sent, ""), "")
    frame = outline.frame_bytes = plan.packer.text_bytes(plan.packer.request([empty] * size, 1))
    longest = run.protocol.task.max_input_tokens or np.inf
    segments: list[Segment] = []
    tokens: list[int] = []
    too_long, too_large = [], []
    with ExitStack() as stack:
        for number, keys in enumerate(plan.packs(range(outline.keys))):
            request, expected, most = plan.request(keys)
            line, length = wire.preview(request, f"request_{number:08d}")
            length += LINE_ALLOWANCE
            last = segments[-1] if segments else None
            if not last or last.requests == most_requests or last.bytes + length > most_bytes:
                stack.close()
                path = plan.folder / f"api_requests/segment_{len(segments):04d}.jsonl"
                path = path if plan.folder == run.folder else Path(os.devnull)
                file = stack.enter_context(path.open("wb", buffering=1 << 20))
                segments.append(last := Segment(keys[0]))
            file.write(line + b"\n")
            last.stop = keys[-1] + 1
            last.requests += 1
            last.bytes += length
            if keys[0] < outline.units:
                tokens += (len(keys), expected, most)
                if expected > longest:
                    too_long += keys
                if length > most_bytes and run.execution == "batch":
                    too_large += keys
    outline.segments = segments
    _refuse_long_requests(study, run, plan, too_long, too_large)
    counts, expected_tokens, most_tokens = np.array(tokens, np.int64).reshape(-1, 3).T
    index = plan.index
    index["expected"] = np.repeat((expected_tokens - frame / BYTES_PER_TOKEN) / counts, counts)
    index["most"] = np.repeat((most_tokens - frame - HIDDEN_TOKENS) / counts, counts)
    np.save(plan.folder / paths.INDEX, index)


def _refuse_long_requests(
    study: Study, run: Run, plan: Plan, too_long: list[int], too_large: list[int]
) -> None:
    limits = {
        f"task.max_input_tokens ({run.protocol.task.max_input_tokens})": too_long,
        "the size of a batch (max_batch_bytes)": too_large,
    }
    Problems(
        f'{study.input_path}: in run "{run.name}", the requests for these ids exceed {limit}: '
        f"{listed([plan.ids[key] for key in keys])}. Raise the limit, put fewer rows in a request, "
        "or truncate with input.field_limits."
        for limit, keys in limits.items()
        if keys
    ).raise_any()
