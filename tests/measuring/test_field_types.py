"""Scores and comparisons of every type of field, against scikit-learn and SciPy."""

import json
import random

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn import metrics
from studies import Study

ROWS = 90
STEPS, TAGS = ["low", "mid", "high"], ["a", "b", "c"]
VARIABLES = {
    "step": {"type": "ordinal", "categories": STEPS},
    "flag": {"type": "boolean", "optional": True},
    "size": {"type": "number"},
    "tags": {"type": "multi", "categories": TAGS},
    "name": {"type": "text"},
}
ECHO = "def answer(request):\n    return request.records[0]['text']\n"

rng = random.Random(4)


def draw():
    return {
        "step": rng.choice(STEPS),
        "flag": rng.random() < 0.5,
        "size": rng.randint(0, 20) / 2,
        "tags": [tag for tag in TAGS if rng.random() < 0.4],
        "name": rng.choice(["Ann", "Bo"]),
    }


def noisy(answers, error):
    return [{k: draw()[k] if rng.random() < error else v for k, v in a.items()} for a in answers]


TRUTH = [draw() for _ in range(ROWS)]
MODEL, THEIRS, *CODERS = (noisy(TRUTH, error) for error in (0.1, 0.9, 0.3, 0.3, 0.3))
MODEL[0]["flag"] = None
CHANCES = [rng.choice([0.2, 1]) for _ in range(ROWS)]
WEIGHTS = 1 / np.array(CHANCES)


def of(answers, field):
    return [answer[field] for answer in answers]


def sets(answers):
    return [[tag in tags for tag in TAGS] for tags in of(answers, "tags")]


def cells(prefix, answer):
    return {f"{prefix}_{k}": json.dumps(v) if k == "tags" else v for k, v in answer.items()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rows = [
        {"id": f"d{n}", "text": json.dumps(MODEL[n]), "chance": CHANCES[n]}
        | cells("gold", TRUTH[n])
        | {f"coder{c}": coder[n]["step"] for c, coder in enumerate(CODERS)}
        for n in range(ROWS)
    ]
    rows[1] |= {"gold_step": "", "coder0": "low", "coder1": "mid", "coder2": "high"}
    study = Study(
        tmp_path_factory.mktemp("types"),
        rows,
        input={"duplicates": "share"},
        providers={"echo": {"kind": "python", "function": "echo.py:answer"}},
        runs={
            "ours": {"protocol": "echo"},
            "theirs": {"columns": {k: f"their_{k}" for k in VARIABLES}, "path": "theirs.csv"},
        },
        gold={
            "columns": {name: f"gold_{name}" for name in VARIABLES},
            "coders": {"step": ["coder0", "coder1", "coder2"]},
            "split": {"dev": 1},
            "probability_column": "chance",
            "tolerance": {"size": 0.5},
        },
        tuning={"protocols": ["theirs", "echo"]},
        comparisons={
            "both": {"runs": ["ours", "theirs"], "tolerance": {"size": 1}},
            "same": ["ours", "tuning/echo"],
        },
    )
    theirs = [{"id": f"d{n}"} | cells("their", THEIRS[n]) for n in reversed(range(ROWS - 10))]
    theirs[0]["their_step"] = "=huge"
    study.write_rows(theirs, "theirs.csv")
    study.write("codebook.yaml", {"variables": VARIABLES})
    study.write("echo.py", ECHO)
    study.snakemake()
    return study


def best(study, field):
    row = study.table(f"tuning/{field}/table.csv")[0]
    assert row["protocol"] == "echo"
    return lambda name: pytest.approx(float(row[name]))


def test_ordinal_scores_leave_out_the_unsettled_row_and_list_it(study):
    ours, weights = best(study, "step"), np.delete(WEIGHTS, 1)
    model, truth = (np.delete([*map(STEPS.index, of(a, "step"))], 1) for a in (MODEL, TRUTH))
    assert (ours("n"), ours("unsettled")) == (ROWS - 1, 1)
    assert ours("accuracy") == metrics.accuracy_score(truth, model, sample_weight=weights)
    assert ours("macro_f1") == metrics.f1_score(
        truth, model, average="macro", sample_weight=weights
    )
    kappa = metrics.cohen_kappa_score(truth, model, weights="quadratic", sample_weight=weights)
    assert ours("quadratic_kappa") == kappa
    [row] = (r for r in study.table("gold/disagreements.csv") if r["settled_by"] == "unsettled")
    assert (row["record_id"], row["codes"]) == ("d1", "coder0: low | coder1: mid | coder2: high")


def test_numbers_sets_booleans_and_text(study):
    model, truth = (np.array(of(answers, "size")) for answers in (MODEL, TRUTH))
    size, tags = best(study, "size"), best(study, "tags")
    assert size("accuracy") == np.average(abs(model - truth) <= 0.5, weights=WEIGHTS)
    assert size("mean_absolute_error") == metrics.mean_absolute_error(
        truth, model, sample_weight=WEIGHTS
    )
    assert (
        size("spearman")
        == spearmanr(*(np.repeat(v, WEIGHTS.astype(int)) for v in (model, truth)))[0]
    )
    for average in ("micro", "macro"):
        f1 = metrics.f1_score(sets(TRUTH), sets(MODEL), average=average, sample_weight=WEIGHTS)
        assert tags(f"{average}_f1") == f1
    for field in ("tags", "flag", "name"):
        right = [a[field] == b[field] for a, b in zip(MODEL, TRUTH, strict=True)]
        assert best(study, field)("accuracy") == np.average(right, weights=WEIGHTS)
        assert best(study, field)("parse_failures") == 0


def test_rows_that_other_labels_lack_count_as_wrong(study):
    theirs = study.table("tuning/step/table.csv")[1]
    assert (theirs["n"], theirs["parse_failures"]) == (str(ROWS - 1), "11")
    assert study.summary("theirs")["statuses"] == {"ok": ROWS - 11, "invalid": 1}
    assert [failure["record_id"] for failure in study.failures("theirs")] == [f"d{ROWS - 11}"]


def test_only_the_better_model_may_stand_in_for_a_coder(study):
    rows = study.table("tuning/step/annotator_test.csv")
    assert [(row["protocol"], row["coder"], row["n"], row["passed"]) for row in rows] == [
        (protocol, f"coder{n}", str(ROWS), passed)
        for protocol, passed in [("echo", "true"), ("theirs", "false")]
        for n in range(3)
    ]


def test_runs_are_compared_by_id_on_every_type_but_text(study):
    found, shared = study.json("comparisons/both/comparison.json"), ROWS - 10
    assert [found[k] for k in ("shared_records", "only_run_a", "only_run_b")] == [shared, 10, 0]
    assert list(found["metrics"]) == ["step", "flag", "size", "tags"]
    pairs = list(zip(MODEL, THEIRS[:shared], strict=False))
    same = {field: [a[field] == b[field] for a, b in pairs] for field in ("step", "flag", "tags")}
    same["size"] = [abs(a["size"] - b["size"]) <= 1 for a, b in pairs]
    for field in ("flag", "tags", "size"):
        assert found["metrics"][field]["percent_agreement"] == pytest.approx(np.mean(same[field]))
    for field in ("flag", "tags"):
        kappa = metrics.cohen_kappa_score(
            *([*map(str, of(a[:shared], field))] for a in (MODEL, THEIRS))
        )
        figures = found["metrics"][field]
        assert figures["kappa_lo"] < figures["cohens_kappa"] == pytest.approx(kappa)
    assert found["metrics"]["step"]["n_compared"] == shared - 1

    same["step"][-1] = False
    differing = [n for n in range(ROWS) if n >= shared or not all(s[n] for s in same.values())]
    rows = study.table("comparisons/both/disagreements.csv")
    assert [(row["record_id"], row["_merge"], row["text"]) for row in rows] == [
        (f"d{n}", "both" if n < shared else "left_only", json.dumps(MODEL[n])) for n in differing
    ]
    assert found["disagreement_rows"] == len(rows)


def test_shared_answers_are_no_agreement(study):
    found = study.json("comparisons/same/comparison.json")
    assert found["shared_answers"] == ROWS and "no evidence" in found["notes"][0]
    assert {(m["n_compared"], m["percent_agreement"]) for m in found["metrics"].values()} == {
        (0, None)
    }
