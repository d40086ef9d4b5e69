"""Two libraries import pandas just in case, which takes longer than most steps."""

import sys
import traceback
from importlib.abc import MetaPathFinder
from typing import Any


class _NoPandas(MetaPathFinder):
    def __init__(self, asked_by: str) -> None:
        self._asked_by = asked_by

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            callers = (frame.f_code.co_name for frame, _ in traceback.walk_stack(None))
            if self._asked_by in callers:
                raise ModuleNotFoundError(name)


def spare_pandas() -> None:
    """pyarrow looks for it when it makes its first array, and then again only if it needs it."""
    if "pyarrow" in sys.modules and "pandas" not in sys.modules:
        sys.meta_path.insert(0, _NoPandas("spare_pandas"))
        try:
            sys.modules["pyarrow"].array([])
        finally:
            del sys.meta_path[0]


def spare_snakemake_pandas() -> None:
    """It looks for data frames among a script's params, and none can exist without pandas."""
    sys.meta_path.insert(0, _NoPandas("_safely_store_params"))
