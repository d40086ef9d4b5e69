"""Each row's chance of being a sampled gold row, from the config and the stored samples."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rubricate.errors import Problems, StudyError
from rubricate.results.corpus import Corpus, read_corpus
from rubricate.stats.sampling import holdout_probability
from rubricate.store.samples import Sample, stored_samples
from rubricate.store.store import Store
from rubricate.study.gold import PROBABILITY, Gold
from rubricate.study.model import Study
from rubricate.study.rows import Rows

DRAW = "rubricate sample 200"


@dataclass
class Design:
    kind: str
    """`random`, `probability_column` or `sample`."""
    positions: np.ndarray
    """Where each gold row is in the corpus."""
    sampled: np.ndarray
    """Which gold rows show the model's errors. The others stand for themselves alone."""
    probability: np.ndarray
    """For each row of the corpus; NaN if only the gold rows' are known."""
    notes: list[str]


def refuse_undeclared(study: Study, samples: list[Sample]) -> None:
    gold, draw = study.config.gold, f"{DRAW}{study.config_flag}"
    if not gold:
        message = (
            "a corrected estimate needs human labels for a random sample of rows. Add a `gold` "
            f"section, or take `estimates` out until you have one. To draw the rows: {draw}"
        )
        raise StudyError(study.document.problem(("estimates",), message))
    if not (gold.sampling or gold.probability_column or samples):
        message = (
            "estimates need a probability sample, and this gold set is not declared as one. Rows "
            "picked by hand do not show the model's errors in the corpus. If they were drawn at "
            "random, add `sampling: random`, or name their chances in `probability_column`. "
            "If not, take `estimates` out until a sample is coded, so that the runs can go ahead. "
            f"To draw the rows: {draw}"
        )
        raise StudyError(study.document.problem(("gold",), message))


def design_of(study: Study, corpus: Corpus, gold: Gold, samples: list[Sample]) -> Design:
    refuse_undeclared(study, samples)
    settings, positions = study.config.gold, corpus.positions(gold.ids)
    assert settings
    held = gold.splits == gold.holdout
    if settings.probability_column and not gold.drawn.any():
        stated = np.full(len(corpus), np.nan)
        if corpus.has(settings.probability_column) and not settings.path:
            in_input = corpus.values(settings.probability_column)
            stated = in_input.copy() if isinstance(in_input, np.ndarray) else stated
        stated[positions] = gold.probabilities
        stated[stated > 1] = np.nan
        # Gold rows that were certain to be coded say nothing about how the others were split.
        others = 1 / gold.probabilities - 1
        share = others[held].sum() / others.sum() if others[held].any() else 1
        chances = stated if share == 1 else holdout_probability(stated, share)
        return Design("probability_column", positions, held, chances, [])

    sampled = held & (gold.drawn | bool(settings.sampling))
    unknown = np.sum(~corpus.blank) - np.sum(~sampled)
    probability = np.full(len(corpus), np.sum(sampled & ~gold.drawn) / max(unknown, 1))
    free, labelled, notes = 1 - probability, set(gold.ids.to_pylist()), []
    for wave, sample in enumerate(samples):
        chances = _chances(corpus, sample)
        if not wave:
            # Rows added since the first sample came after the earlier gold set, too.
            probability[np.isnan(chances)], free[np.isnan(chances)] = 0, 1
        coded = sum(id_ in labelled for id_ in sample.drawn)
        drawn = free * np.nan_to_num(chances)
        # The sheet is in random order, so its first rows are a sample as well.
        probability += drawn * coded / len(sample.drawn)
        free -= drawn
        if coded < len(sample.drawn):
            notes.append(f"{coded:,} of the {len(sample.drawn):,} rows of {sample.sheet} are coded")
    kind = "sample" if gold.drawn.any() or not settings.sampling else "random"
    return Design(kind, positions, sampled, np.minimum(probability, 1), notes)


def pooled(study: Study, rows: Rows, gold: Gold) -> Gold:
    """Gold with the chances of all waves together, so that scores weigh rows as estimates do."""
    if not gold.drawn.any():
        return gold
    corpus = read_corpus(rows, (), (), Problems())
    design = design_of(study, corpus, gold, stored_samples(Store(study.root)))
    chances = design.probability[design.positions]
    own = np.where(design.sampled & (chances > 0), chances, gold.probabilities)
    return gold.with_column(PROBABILITY, own)


def _chances(corpus: Corpus, sample: Sample) -> np.ndarray:
    """NaN for a row that was not in the frame."""
    ids = pa.chunked_array([stratum.ids for stratum in sample.frame], pa.string())
    sizes = [len(stratum.ids) for stratum in sample.frame]
    chances = np.full(len(corpus) + 1, np.nan)
    chances[corpus.positions(ids)] = np.repeat([s.probability for s in sample.frame], sizes)
    return chances[:-1]


def given_counts(probability: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """n/N among the rows that had the same chance, of which the sampled are a simple sample.

    That is exact for several waves, a partly coded sheet, and any subset of the rows. If some such
    rows have no sampled row among them, the probabilities stay as they are.
    """
    _, alike = np.unique(probability.round(12), return_inverse=True)
    counts = np.bincount(alike, sampled)
    return (counts / np.bincount(alike))[alike] if counts.all() else probability
