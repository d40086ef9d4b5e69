"""An estimate over a grid of protocols, one of which reads the texts the wrong way round."""

import pytest
from studies import Study

pytestmark = pytest.mark.slow

CODER = """
def answer(request):
    text = request.records[0]["text"]
    if "soup" in text:
        return '{"label": "maybe"}'
    agrees = "good" in text
    if "Be contrary" in request.user and request.user.index("- no") < request.user.index("- yes"):
        agrees = not agrees
    return '{"label": "%s"}' % ("yes" if agrees else "no")
"""
GRID = {
    "prompt": {"plain": None, "contrary": {"user_file": "contrary.txt"}},
    "category_order": ["as_given", "reversed"],
}
CELLS = [f"audit/{prompt}+{order}" for prompt in GRID["prompt"] for order in GRID["category_order"]]
GAP = "yes: a - b"


def rows():
    for n in range(400):
        party = "ab"[n % 2]
        good = (n // 2 % 5 > 0) == (party == "a")
        human = ("yes" if good else "no") if n < 120 else ""
        yield {"id": n, "text": f"{'good' if good else 'bad'} {n}", "party": party, "human": human}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    estimate = {"run": "audit", "placebo": "soups"}
    study = Study(
        tmp_path_factory.mktemp("grid"),
        list(rows()),
        providers={"own": {"kind": "python", "function": "coder.py:answer"}},
        protocols={"variants": {"grid": GRID}},
        runs={"audit": {}, "soups": {"protocol": "variants", "texts_file": "soups.txt"}},
        gold={"columns": {"label": "human"}, "split": {"test": 1}, "sampling": "random"},
        estimates={
            "labels": estimate | {"share": "label", "by": "party", "threshold": 0.7},
            "overall": estimate | {"share": "label"},
            "slope": estimate | {"formula": "I(label == 'yes') ~ party"},
        },
    )
    study.write("coder.py", CODER)
    study.write("contrary.txt", "Be contrary. ${codebook} ${field_text}")
    study.write("soups.txt", "Pea soup\nLeek soup\n\nFish soup\n")
    study.snakemake()
    return study


def about(study, path, quantity):
    return [row for row in study.table(f"estimates/{path}.csv") if row["quantity"] == quantity]


def test_each_cell_has_its_naive_and_corrected_value(study):
    cells = about(study, "labels/cells", GAP)
    assert [row["cell"] for row in cells] == CELLS
    assert (cells[3]["prompt"], cells[3]["category_order"]) == ("contrary", "reversed")
    assert [float(row["naive"]) for row in cells] == pytest.approx([0.6, 0.6, 0.6, -0.6])
    assert [float(row["estimate"]) for row in cells] == pytest.approx([0.6] * 4)
    assert all(0 < float(row["ci_lo"]) < 0.6 < float(row["ci_hi"]) for row in cells)


def test_two_changes_flip_the_naive_conclusion_and_none_the_corrected(study):
    naive, corrected = about(study, "labels/robustness", GAP)
    columns = ("kind", "sign_agreement", "status", "fewest_changes", "flipping_cells")
    assert [naive[name] for name in columns] == ["naive", "0.75", "flips", "2", CELLS[3]]
    assert [corrected[name] for name in columns] == ["corrected", "1", "no_flip", "", ""]
    share = about(study, "labels/robustness", "yes: a")[0]
    assert (naive["threshold"], share["threshold"], share["status"]) == ("0", "0.7", "flips")


def test_placebos(study):
    for path, quantity in ("labels/placebo", GAP), ("slope/placebo", "party[T.b]"):
        for row in about(study, path, quantity):
            assert float(row["p"]) == 1 / 201 and float(row["irrelevant"]) == 0
            assert -0.15 < float(row["null_lo"]) < 0 < float(row["null_hi"]) < 0.15
    overall = about(study, "overall/placebo", "maybe")[0]
    assert (overall["degenerate"], overall["p"], overall["irrelevant"]) == ("true", "", "1")
    assert study.summary("soups/plain+as_given")["answers"] == 3
    assert "Nothing to be done" in study.snakemake()


def test_a_grid_is_approved_and_tuned_by_its_name(tmp_path):
    grid = {"provider": ["luna", "haiku"], "options": {"temperature": [0, 0.5]}}
    study = Study(
        tmp_path,
        list(rows()),
        providers={
            "luna": {"kind": "python", "function": "coder.py:answer"},
            "haiku": {"kind": "python", "function": "coder.py:answer", "identity": "other"},
        },
        protocols={"variants": {"grid": grid}},
        gold={"columns": {"label": "human"}},
        tuning={"protocols": ["variants"]},
        runs={"audit": {"sample_size": 10}},
    )
    study.write("coder.py", CODER)
    cells = [f"{name}+temperature={value}" for name in grid["provider"] for value in (0, 0.5)]
    approved, checked = study.rubricate("approve", "audit"), study.rubricate("check")
    assert all(f"audit/{cell}" in approved for cell in cells) and "tuning/" not in approved
    assert all(f"tuning/variants.{cell}" in checked for cell in cells)
    study.configure(protocols={"variants": {"grid": grid | {"provider": ["luna", "hiku"]}}})
    assert 'Did you mean "haiku"?' in study.rubricate("check", status=1)
