"""Gold whose right answer is null, and gold without ids that has drawn one text many times."""

import json
import random
import shutil
from collections import Counter
from statistics import mean

import openpyxl
import pytest
from planted import reproduce
from sklearn.metrics import f1_score
from studies import Study, texts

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


@pytest.mark.parametrize("spelled_rows", [0, 10])
def test_empty_cells_in_place_of_null_are_refused(tmp_path, spelled_rows):
    study = study_of(tmp_path, "null")
    lines = (tmp_path / "config/rows.csv").read_text().splitlines(keepends=True)
    emptied = (line.replace(",null", ",") for line in lines[1 + spelled_rows :])
    study.write("rows.csv", "".join([*lines[: 1 + spelled_rows], *emptied]))
    output = study.snakemake(status=1)
    assert output.count("write null in the gold cell") == 2
    assert not (tmp_path / "results/estimates/stance.csv").exists()


def test_an_optional_number_is_estimated_where_there_is_one(tmp_path):
    amounts = [n % 50 + 100 * (n % 2) if n % 5 < 2 else None for n in range(ROWS)]
    rows = [
        {"id": n, "side": n % 2, "ours": amount, "human": amount if n < GOLD else None}
        for n, amount in enumerate(amounts)
    ]
    study = Study(
        tmp_path,
        rows,
        input={"fields_sent": {}},
        runs={"ours": {"columns": {"amount": "ours"}}},
        gold={"columns": {"amount": "human"}, "sampling": "random"},
        estimates={"e": {"run": "ours", "formula": "amount ~ side"}},
    )
    study.write("codebook.yaml", {"variables": {"amount": {"type": "integer", "optional": True}}})
    study.snakemake("results/estimates/e.csv")
    even, odd = (mean(a for a in amounts[side::2] if a is not None) for side in (0, 1))
    found = study.table("estimates/e.csv")
    assert [float(row["estimate"]) for row in found] == pytest.approx([even, odd - even])
    assert "600 rows, which are left out" in found[0]["note"]


TIES = """
import json

def answer(request):
    return json.dumps({"stance": None, "flag": request.replicate == 1})
"""


def test_null_counts_beside_another_fields_tie_or_gap_and_each_change_is_a_look(tmp_path):
    rows = [row | {"human": "null", "said": "", "gap": ""} for row in texts(10)]
    study = Study(
        tmp_path,
        rows,
        providers=PROVIDERS,
        protocols={"twice": {"replicates": 2}},
        runs={"theirs": {"columns": {"stance": "said", "flag": "gap"}}},
        gold={"columns": {"stance": "human"}},
        validation=["twice", "theirs"],
    )
    study.write("codebook.yaml", {"variables": VARIABLES})
    study.write("echo.py", TIES)
    study.snakemake()
    study.write_rows([row | {"said": "null"} for row in rows])
    study.snakemake()
    assert set(study.statuses("validation/twice").values()) == {"tied"}
    looks = sorted(
        (row["protocol"], row["accuracy"]) for row in study.table("validation/ledger.csv")
    )
    assert looks == [("theirs", "0"), ("theirs", "1"), ("twice", "1")]


def test_a_category_called_null_is_not_the_models_null(tmp_path):
    rows = [{"id": n, "text": f'{{"result": null}}|{n}', "human": "null"} for n in range(10)]
    gold = {"columns": {"result": "human"}}
    study = Study(tmp_path, rows, providers=PROVIDERS, gold=gold, validation=["echo"])
    result = {"categories": ["null", "positive"], "optional": True}
    study.write("codebook.yaml", {"variables": {"result": result}})
    study.write("echo.py", ECHO)
    study.snakemake("results/validation/ledger.csv")
    assert float(study.table("validation/echo/scores.csv")[0]["accuracy"]) == 0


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
@pytest.mark.parametrize("with_texts", [True, False])
def test_a_package_rebuilds_an_estimate_with_nulls(tmp_path, with_texts):
    study = study_of(tmp_path / "study", "null", validation=["echo"], sharing={"texts": with_texts})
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
    letters = [
        '{"label": "no"}|form' if n % 2 else f'{{"label": "{label}"}}|{n}'
        for n, label in enumerate(labels)
    ]
    study = Study(
        tmp_path,
        [{"text": text, "half": n * 2 // ROWS} for n, text in enumerate(letters)],
        input={"id_column": None, "duplicates": "share"},
        providers=PROVIDERS,
        gold={"path": "gold.csv", "columns": {"label": "human"}, "sampling": "random"},
        estimates={"e": {"run": "echo", "share": "label", "by": "half"}},
    )
    study.write("echo.py", ECHO)
    drawn = draw.sample(range(ROWS), GOLD)
    study.write_rows([{"text": letters[n], "human": labels[n]} for n in drawn], "gold.csv")
    study.snakemake("results/estimates/e.csv")
    assert len(study.table("gold/splits.csv")) == GOLD
    found = [row for row in study.table("estimates/e.csv") if row["category"] == "yes"]
    for row, own in zip(found, (labels[: ROWS // 2], labels[ROWS // 2 :]), strict=True):
        assert float(row["ci_lo"]) < own.count("yes") / len(own) < float(row["ci_hi"])
        assert float(row["ci_hi"]) - float(row["ci_lo"]) < 0.35

    with (tmp_path / "config/gold.csv").open("a") as gold:
        gold.write("A text that the input lacks,yes\n")
    assert "Keep one" not in study.rubricate("check", status=1)

    for name, wave in {"gold.csv": drawn[:200], "later.csv": drawn[200:]}.items():
        study.write_rows([{"text": letters[n], "human": labels[n]} for n in wave], name)
    study.configure(gold=study.config["gold"] | {"path": ["gold.csv", "later.csv"]})
    assert "put both rows in one table" in study.rubricate("check", status=1)
