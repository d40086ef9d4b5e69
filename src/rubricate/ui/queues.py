"""The sets of rows that people can code, each in one order for all of them."""

import heapq
from collections.abc import Iterable
from hashlib import sha256

from rubricate.errors import StudyError
from rubricate.steps.signature import file_states
from rubricate.store.splits import placements
from rubricate.store.store import Store
from rubricate.study.gold import Gold
from rubricate.study.gold_tables import read_gold
from rubricate.study.model import Study
from rubricate.ui.workspace import Workspace

RANDOM, LABELLED = "random", "labelled"
MOST_RANDOM = 10_000
CHUNK = 50_000


def _samples(study: Study) -> dict[str, list[str]]:
    drawn = [placed.ids for placed in placements(Store(study.root)) if placed.probabilities]
    return {f"sample-{number}": ids for number, ids in enumerate(drawn, 1)}


def offered(study: Study) -> dict[str, str]:
    """Each set's name and title. The newest sample comes first."""
    gold, samples = study.config.gold, reversed(_samples(study).items())
    titles = {n: f"{n.replace('-', ' ').title()}: {len(ids):,} drawn rows" for n, ids in samples}
    # A new row would have no split, or no probability, in a design of the user's own.
    if not (gold and (gold.split_column or gold.probability_column)):
        titles[RANDOM] = "Random rows"
    return titles | ({LABELLED: "Rows that have a label, for a second opinion"} if gold else {})


def current_gold(workspace: Workspace, study: Study) -> Gold:
    """From the tables as they are now, which `results/` may lag behind."""
    version = [workspace.rows_version(study), study.config.gold, study.fields]
    version.append(file_states(study, study.gold_files))
    return workspace.remembered("gold", version, lambda: read_gold(study, workspace.rows(study)))


def _shuffled(ids: Iterable[str], most: int) -> list[str]:
    """By a hash, so that an edit of the table leaves the order of its other rows."""
    return heapq.nsmallest(most, ids, key=lambda id_: sha256(f"code:{id_}".encode()).digest())


def random_order(workspace: Workspace, study: Study) -> list[str]:
    def shuffle() -> list[str]:
        rows = workspace.rows(study)
        parts = (rows.filled[at : at + CHUNK] for at in range(0, len(rows.filled), CHUNK))
        return _shuffled(
            (i for part in parts for i in rows.ids.take(part).to_pylist()), MOST_RANDOM
        )

    return workspace.remembered("random order", workspace.rows_version(study), shuffle)


def queue(workspace: Workspace, study: Study, name: str, size: int) -> list[str]:
    """`size` is for random rows alone."""
    if name not in offered(study):
        raise StudyError(f'There are no rows called "{name}". Choose others.')
    if name == RANDOM:
        return random_order(workspace, study)[:size]
    if name == LABELLED:
        try:
            ids = current_gold(workspace, study).ids.to_pylist()
        except StudyError:
            # Its problems quote other people's labels.
            raise StudyError(
                "The gold tables have a problem. `rubricate check` names it."
            ) from None
        return _shuffled(ids, len(ids))
    rows, drawn = workspace.rows(study), _samples(study)[name]
    present = set(rows.ids.filter(rows.holding(drawn)).to_pylist())
    return [id_ for id_ in drawn if id_ in present]
