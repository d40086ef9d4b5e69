"""Design matrices against formulaic's own, and what it has no words for."""

import formulaic
import numpy as np
import pandas as pd
import pytest

from rubricate.study.expression import Labels
from rubricate.study.formula import Formula

RNG = np.random.default_rng(0)
LEVELS = {"a": ("p", "q", "r"), "b": ("u", "v")}
DATA = {name: Labels(RNG.integers(0, len(own), 60), own) for name, own in LEVELS.items()}
DATA |= {"y": RNG.random(60), "x": RNG.random(60), "n": RNG.integers(1, 4, 60) * 1.0}
FRAME = pd.DataFrame(
    {name: np.array(v.levels)[v.codes] if name in LEVELS else v for name, v in DATA.items()}
).astype({"n": int})


@pytest.mark.parametrize(
    "terms",
    [
        "a * b * x",
        "a + b - 1",
        "a / x",
        "a + a:b",
        "a:b - 1",
        "(a + b + x) ** 2",
        "C(n) + scale(x) + I(x ** 2 / 3) + np.log(x + 1)",
        "C(a, contr.treatment('q')) + I((x > 0.5) & (b == 'u'))",
    ],
)
def test_columns_and_names_are_formulaics(terms):
    ours = Formula.parse(f"y ~ {terms}").matrix(DATA, 60)
    theirs = formulaic.model_matrix(terms, FRAME, context={"np": np})
    assert ours.names == list(theirs.columns)
    assert ours.x == pytest.approx(theirs.to_numpy(float))


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ("I(tone >= 'mid')", [0, 1, 1]),
        ("I('mid' > tone)", [1, 0, 0]),
        ("I(tone != 'LOW')", [0, 1, 1]),
        ("I(tone not in ['low', 'high'])", [0, 1, 0]),
        ("I('cost' in frames and not tone == 'low')", [0, 0, 1]),
        ("passed", [1, 0, 1]),
    ],
)
def test_a_missing_label_stays_missing(outcome, expected):
    data = {
        "tone": Labels(np.array([0, 1, 2, -1]), ("low", "mid", "high"), ordered=True),
        "frames": Labels(np.array([[1, 0], [0, 1], [1, 1], [np.nan] * 2]), ("cost", "rights")),
        "passed": Labels(np.array([1, 0, 1, -1]), ("FALSE", "TRUE")),
    }
    y = Formula.parse(f"{outcome} ~ 1").matrix(data, 4).y
    assert y == pytest.approx([*expected, np.nan], nan_ok=True)
