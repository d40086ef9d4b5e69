"""A small run of scripts/coverage_of_studies.py. The floors allow for its Monte Carlo error."""

import runpy
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts/coverage_of_studies.py"))


@pytest.mark.slow
@pytest.mark.parametrize("design", SCRIPT["DESIGNS"])
def test_intervals_cover_from_gold_table_to_csv(design):
    for worst, mean, given in SCRIPT["coverage"](design, 60).values():
        assert worst >= 0.86 and mean >= 0.93 and given >= 0.9
