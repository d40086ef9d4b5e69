"""Code the rows of a table with language models."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

__version__ = "0.1.0"
__all__ = ["load"]

_PACKAGE = Path(__file__).parent
BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]
"""The folder of `workflow/`, `envs/` and the example: in the wheel, or else in the checkout."""
WORKFLOW = str(BUNDLE / "workflow" / "Snakefile")


def load(run: str, study: str | Path = ".") -> "pd.DataFrame":
    """The merged table of a run. Labels are categoricals, in the codebook's order."""
    from rubricate.results.frame import read_merged

    return read_merged(Path(study) / "results" / "runs", run)
