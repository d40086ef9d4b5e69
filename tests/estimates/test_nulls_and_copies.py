"""Gold whose right answer is null, and gold without ids that has drawn one text many times."""

import json
import random
import shutil
from collections import Counter

import openpyxl
import pytest
from planted import reproduce
from sklearn.metrics import f1_score
from studies import Study

ROWS, GOLD = 1000, 400
CHOICES = {"stance": ["support", "oppose", None], "flag": [True, False, None]}
VARIABLES = {
    "stance": {"categories": ["support", "oppose"], "optional": True},
    "flag": {"type": "boolean", "optional": True},
}
ECHO = "def answer(request):\n    return request.records[0]['text'].partition('|')[0]\n"
PROVIDERS = {"echo": {"kind": "python", "function": "echo.py:answer"}}

rng = random.Random(7)
TRUTH = [{k: rng.choices(v, [25, 5, 70])[0] for k, v in CHOICES.items()} for _ in range(ROWS)]
MODEL = [
    {k: rng.choice(CHOICES[k]) if rng.random() < 0.2 else v for k, v in row.items()}
    for row in TRUTH
]


def spelled(value):
    return value if isinstance(value, str) else json.dumps(value)


def study_of(folder, null, **sections):
    rows = [
        {"id": f"d{n}", "text": f"{json.dumps(MODEL[n])}|{n}", "side": "ab"[n % 2]}
        | {f"human_{k}": (null if v is None else v) if n < GOLD else "" for k, v in truth.items()}
        for n, truth in enumerate(TRUTH)
    ]
    study = Study(
        folder,
        rows,
        providers=PROVIDERS,
        runs={"full": {"protocol": "echo"}},
        gold={"columns": {k: f"human_{k}" for k in CHOICES}, "sampling": "random"},
        estimates={name: {"run": "full", "share": name} for name in CHOICES},
    )
    study.configure(**sections)
    study.write("codebook.yaml", {"variables": VARIABLES})
    study.write("echo.py", ECHO)
    return study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    scored = {"validation": ["echo"], "evaluation": {"gold_columns": {"flag": "human_flag"}}}
    study = study_of(tmp_path_factory.mktemp("nulls"), " NULL", **scored)
    study.snakemake()
    return study


@pytest.mark.parametrize("field", CHOICES)
def test_null_is_a_category_of_an_estimate(study, field):
    true, said = (Counter(spelled(row[field]) for row in rows) for rows in (TRUTH, MODEL))
    found = {row["category"]: row for row in study.table(f"estimates/{field}.csv")}
    assert found.keys() == true.keys()
    for category, row in found.items():
        assert float(row["share_naive"]) == pytest.approx(said[category] / ROWS)
        assert float(row["ci_lo"]) < true[category] / ROWS < float(row["ci_hi"])
        assert float(row["ci_hi"]) - float(row["ci_lo"]) < 0.15


@pytest.mark.parametrize("field", CHOICES)
def test_null_is_scored_as_any_label(study, field):
    splits = study.table("gold/splits.csv")
    held = [int(row["record_id"][1:]) for row in splits if row["split"] == "test"]
    true, said = ([spelled(rows[n][field]) for n in held] for rows in (TRUTH, MODEL))
    [row] = [row for row in study.table("validation/echo/scores.csv") if row["field"] == field]
    assert float(row["accuracy"]) == pytest.approx(f1_score(true, said, average="micro"))
    assert float(row["macro_f1"]) == pytest.approx(f1_score(true, said, average="macro"))
    right = sum(TRUTH[n]["flag"] == MODEL[n]["flag"] for n in range(GOLD))
    assert study.summary("full")["evaluation_metrics"]["flag"]["correct"] == right


def test_empty_cells_in_place_of_null_are_refused(tmp_path):
    output = study_of(tmp_path, "").snakemake(status=1)
    assert output.count("write null in the gold cell") == 2
    assert not (tmp_path / "results/estimates/stance.csv").exists()


def test_a_field_with_nulls_has_no_mean(tmp_path):
    study = study_of(tmp_path, "null", estimates={"e": {"run": "full", "mean": "flag"}})
    assert "Pick one, as in I(flag ==" in study.rubricate("check", status=1)


def test_examples_and_sheets_offer_null(tmp_path):
    study = study_of(tmp_path, "null")
    study.snakemake("results/gold/splits.csv")
    study.rubricate("sample", 5, "--out", "sheet.xlsx")
    guide = openpyxl.load_workbook(study.folder / "sheet.xlsx")["labels to choose"]
    offered = [label for name, label, _ in guide.values if name == "flag" and label]
    assert offered == ["false", "true", "null"]
    dev = (row["record_id"] for row in study.table("gold/splits.csv") if row["split"] == "dev")
    shown = next(id_ for id_ in dev if TRUTH[int(id_[1:])] == {"stance": None, "flag": True})
    study.configure(protocols={"echo": {"examples": [shown]}}, estimates=None)
    assert '{"stance":null,"flag":true}' in study.rubricate("check").replace(" ", "")


@pytest.mark.slow
@pytest.mark.parametrize("texts", [True, False])
def test_a_package_rebuilds_an_estimate_with_nulls(tmp_path, texts):
    study = study_of(tmp_path / "study", "null", validation=["echo"], sharing={"texts": texts})
    study.snakemake("replication")
    package = shutil.copytree(study.folder / "results/replication", tmp_path / "package")
    ended = reproduce(package)
    assert ended.returncode == 0, ended.stdout
    for name in ("estimates/stance.csv", "estimates/flag.csv"):
        rebuilt = (package / "rebuilt/results" / name).read_bytes()
        assert rebuilt == (study.folder / "results" / name).read_bytes()


def test_a_form_letter_counts_as_often_as_it_was_drawn(tmp_path):
    draw = random.Random(1)
    labels = ["yes" if n % 2 or draw.random() < 0.2 else "no" for n in range(ROWS)]
    # The model is wrong on the form letter, which is every other row.
    texts = [
        '{"label": "no"}|form' if n % 2 else f'{{"label": "{label}"}}|{n}'
        for n, label in enumerate(labels)
    ]
    study = Study(
        tmp_path,
        [{"text": text, "half": n * 2 // ROWS} for n, text in enumerate(texts)],
        input={"id_column": None, "duplicates": "share"},
        providers=PROVIDERS,
        gold={"path": "gold.csv", "columns": {"label": "human"}, "sampling": "random"},
        estimates={"e": {"run": "echo", "share": "label", "by": "half"}},
    )
    study.write("echo.py", ECHO)
    drawn = draw.sample(range(ROWS), GOLD)
    study.write_rows([{"text": texts[n], "human": labels[n]} for n in drawn], "gold.csv")
    study.snakemake("results/estimates/e.csv")
    assert len(study.table("gold/splits.csv")) == GOLD
    found = [row for row in study.table("estimates/e.csv") if row["category"] == "yes"]
    for row, own in zip(found, (labels[: ROWS // 2], labels[ROWS // 2 :]), strict=True):
        assert float(row["ci_lo"]) < own.count("yes") / len(own) < float(row["ci_hi"])
        assert float(row["ci_hi"]) - float(row["ci_lo"]) < 0.35
