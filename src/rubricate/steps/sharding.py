"""Which runs are asked in jobs of their own, ahead of the `answer` step, which only collects."""

from pathlib import Path

from rubricate.files import read_json
from rubricate.steps.freshness import ANSWERED
from rubricate.study.model import Run, Study


def _is_whole(run: Run) -> bool:
    return not (run.sample_size or run.ids_file or run.split)


def shard_count(study: Study, run: Run) -> int:
    """0 for a run that needs the internet rather than a compute node."""
    section, provider = study.config.runs.get(run.name), run.protocol.provider
    if section and section.shards > 1:
        return section.shards
    heavy = provider.serve or provider.resources or (provider.kind == "local" and _is_whole(run))
    return 1 if heavy else 0


def numbers_of(part: str) -> tuple[int, int]:
    number, _, count = part.partition("-of-")
    return int(number), int(count)


def receipts(study: Study, run: Run) -> list[Path]:
    count = shard_count(study, run)
    return [run.folder / f"run_reports/.shard-{n}-of-{count}.json" for n in range(1, count + 1)]


def obtained_by_shards(study: Study, run: Run) -> int:
    return sum(read_json(path)["obtained"] for path in receipts(study, run) if path.exists())


def pilots(study: Study, run: Run) -> list[str]:
    """The samples that go first, since shards would hold their rows for hours."""
    if not (_is_whole(run) and shard_count(study, run)):
        return []
    return [
        (other.folder / ANSWERED).as_posix()
        for other in study.runs.values()
        if (other.protocol.name, other.draw) == (run.protocol.name, run.draw)
        and (other.sample_size or other.ids_file)
    ]
