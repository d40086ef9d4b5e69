"""A merged table as a pandas frame."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rubricate.errors import StudyError, suggest
from rubricate.files import read_json
from rubricate.study.schema import AnswerField

# Without these, one failed row would turn whole numbers into floats.
NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def read_merged(runs: Path, run: str) -> pd.DataFrame:
    path = runs / run / "outputs" / "merged.parquet"
    if not path.exists():
        finished = [found.parents[1].name for found in runs.glob("*/outputs/merged.parquet")]
        raise StudyError(
            f"{path} does not exist. Finish the run with snakemake, or name a finished one. "
            f"{suggest(run, finished)}"
        )
    frame = pq.read_table(path).to_pandas(types_mapper=NULLABLE.get)
    for described in read_json(runs / run / "run_reports" / "run_summary.json")["fields"]:
        field = AnswerField(**described)
        if field.level in ("nominal", "ordinal") and isinstance(field.labels[0], str):
            ordered = field.level == "ordinal"
            frame[field.column] = pd.Categorical(frame[field.column], field.labels, ordered)
    return frame
