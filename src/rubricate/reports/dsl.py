"""An estimate's predictions, gold labels and probabilities, as R's `dsl` package takes them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from rubricate.reports.estimators import Labelled
from rubricate.reports.target import Target
from rubricate.results.write import write_csv
from rubricate.study.expression import Labels, Values
from rubricate.study.screen import ID


def write_dsl(path: Path, target: Target, labels: Labelled, covariates: Sequence[str]) -> None:
    """`dsl` takes numbers, and no gap in a prediction or probability. Neither guess adds bias."""
    own: dict[str, np.ndarray] = {}
    for field, values in labels.items():
        gold = _numbers(field, target.gold[field])
        for name, said in _numbers(field, values).items():
            own[name], own[f"pred_{name}"] = target.spread(gold[name]), _filled(said)
    own["labeled"] = (target.known | target.sampled).astype(int)
    probability = target.probability()
    probability[~target.known] = _filled(probability[~target.known])
    own["sample_prob"] = probability
    columns = {ID: target.corpus.ids.take(target.rows)}
    for name in covariates:
        values = target.corpus.values(name)
        cells = target.corpus.text(name) if isinstance(values, Labels) else pa.array(values)
        columns[name + "_input" * (name in own or name == ID)] = cells.take(target.rows)
    write_csv(pa.table(columns | own), path)


def _numbers(field: str, values: Values) -> dict[str, np.ndarray]:
    if not isinstance(values, Labels):
        return {field: values}
    return {f"{field}_{label}": column for label, column in values.indicators().items()}


def _filled(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    return np.where(missing, 0 if missing.all() else values[~missing].mean(), values)
