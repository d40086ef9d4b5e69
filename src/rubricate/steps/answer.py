"""A plan to raw responses: ask for what the store lacks, then copy out what the run rests on."""

import time

from rubricate.dispatch.asker import Asker
from rubricate.dispatch.stops import Interrupted, Stopped
from rubricate.errors import CutShort, StudyError, Unfinished, listed, say
from rubricate.files import replacing, write_json
from rubricate.protocol.packing import encode
from rubricate.steps import leash
from rubricate.steps.freshness import ANSWERED
from rubricate.steps.job import Job
from rubricate.steps.sharding import obtained_by_shards
from rubricate.store import reliance
from rubricate.store.answers import decode_entry
from rubricate.store.journal import HEAD_BYTES, lines_at

RESPONSES = "raw_responses/responses.jsonl"
FIRST_PAUSE = 0.5


def run(job: Job) -> None:
    askers = [Asker(job.study, run, job.plan(run), job.offline) for run in job.runs]
    ask_all(askers, job.wait and not job.offline)
    for asker in askers:
        asker.obtained += obtained_by_shards(job.study, asker.run)
        _copy_out(asker)
        if damage := asker.tally.reader.damage:
            job.closing_lines.append(f"Damaged lines of the store were skipped: {listed(damage)}.")


def ask_all(askers: list[Asker], wait: bool) -> None:
    """Every run submits before any is waited for."""
    leash.follow(askers[0].store)
    stops: list[str] = []
    pause, announced = FIRST_PAUSE, set()
    while askers:
        waiting = []
        for asker in askers:
            try:
                if asker.step():
                    continue
                if not wait and (asker.open or asker.queued()):
                    raise Stopped(_open_batches(asker) + " Run snakemake later to collect.")
                waiting.append(asker)
            except Interrupted as stop:
                raise CutShort(_unfinished(asker, stop)) from None
            except Stopped as stop:
                stops.append(_unfinished(asker, stop))
            except StudyError as error:
                stops += error.problems
        for asker in waiting:
            if asker not in announced and asker.queued():
                announced.add(asker)
                say(f"{asker.run.name}: {_open_batches(asker)} Waiting; Ctrl-C loses nothing.")
        if askers := waiting:
            time.sleep(min(pause, *(asker.provider.poll_seconds for asker in askers)))
            pause *= 1.5
    if stops:
        raise Unfinished(*stops)


def _open_batches(asker: Asker) -> str:
    batches = asker.open or asker.queued()
    requests, count = sum(one.requests for one in batches), len(batches)
    lost = " The reply to a submission was lost; its batch is adopted once it can be told apart."
    return (
        f"{count} {'batch is' if count == 1 else 'batches are'} open, with {requests:,} requests."
        + lost * any(one.stage == "creating" for one in batches)
    )


def _unfinished(asker: Asker, stop: Stopped) -> str:
    pending = int(asker.tally.pending().sum())
    return (
        f"{asker.plan.title}: {pending:,} of {asker.plan.share_keys:,} answers are pending: {stop}"
    )


def _copy_out(asker: Asker) -> None:
    run, plan, tally = asker.run, asker.plan, asker.tally
    ids, unit_of = plan.ids, plan.unit_of
    reader = tally.reader
    with (
        replacing(run.folder / RESPONSES) as scratch,
        scratch.open("wb", buffering=1 << 20) as file,
    ):
        for name, offsets in sorted(tally.places.items()):
            for line in lines_at(reader.folder / name, offsets):
                held = [ids[unit_of[r]] if r in unit_of else None for r in decode_entry(line).rows]
                file.write(b'{"record_ids":%b,%b\n' % (encode(held), line[HEAD_BYTES:].rstrip()))
    outline = plan.outline
    lines = {name: reader.intact_lines(name) for name in tally.places}
    reliance.record(asker.store, run, outline.fingerprint, lines, bought=asker.obtained > 0)
    write_json(
        run.folder / ANSWERED,
        {
            "fingerprint": outline.fingerprint,
            "draw": outline.draw,
            "replicates": outline.replicates,
            "answers_from_store": tally.answered.count(True) - asker.obtained,
            "seen": reader.seen,
        },
    )
