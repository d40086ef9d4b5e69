"""Scores and agreement through the workflow, against other tools' and a paper's figures."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from studies import Study

DATA = Path(__file__).parents[1] / "data"
CASES = json.loads((DATA / "statistics-oracles.json").read_bytes())
REPLAY = """
import json

def answer(request):
    replies = json.loads(request.records[0]["text"]).get(request.options["as"])
    return (replies and replies[request.replicate - 1]) or "no idea"
"""


def cases(*statistics):
    return [case for case in CASES if case["statistic"] in statistics]


def each(*statistics):
    return pytest.mark.parametrize("case", cases(*statistics), ids=lambda case: case["name"])


def near(expected, tolerance=1e-9):
    return None if expected is None else pytest.approx(expected, abs=tolerance)


def number(cell):
    return float(cell) if cell else None


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Each case is a field with rows of its own, and a row's text holds the replies to give."""
    study = Study(tmp_path_factory.mktemp("tuned"), [{"id": ""}])
    rows, protocols = [], {}
    fields = [case["name"] for case in cases("tuning_table")]
    for case in cases("tuning_table"):
        name, given = case["name"], case["inputs"]
        study.write(f"{name}.yaml", {"variables": {name: {"categories": given["labels"]}}})
        passes = {f"{name}-{n}": protocol for n, protocol in enumerate(given["protocols"])}
        for key, protocol in passes.items():
            protocols[key] = {
                "label": f"{name} {protocol['label']}",
                "codebook": f"{name}.yaml",
                "options": {"as": key},
                "replicates": len(protocol["replicates"]),
            }
        for row, gold in enumerate(given["gold"]):
            replies = {key: [r[row] for r in p["replicates"]] for key, p in passes.items()}
            cells = {"id": f"{name}-{row}", "text": json.dumps(replies)}
            rows.append(cells | dict.fromkeys(fields, "") | {name: gold})
    study.write_rows(rows)
    study.write("replay.py", REPLAY)
    study.configure(
        input={"duplicates": "share"},
        task={"reply": "label", "max_attempts": 1},
        providers={"python": {"function": "replay.py:answer"}},
        protocols=protocols,
        gold={"columns": {name: name for name in fields}, "split": {"dev": 1}},
        tuning={"protocols": list(protocols)},
    )
    study.snakemake()
    return study


@each("tuning_table")
def test_tuning_tables_equal_llmrcontent(tuned, case):
    name, expected = case["name"], case["expected"]
    table = tuned.table(f"tuning/{name}/table.csv")
    categories = tuned.table(f"tuning/{name}/per_category.csv")
    for ours, theirs in zip(table, expected["table"], strict=True):
        label, *figures = theirs
        assert ours["protocol"] == f"{name} {theirs[label]}"
        assert [number(ours[key]) for key in figures] == [near(theirs[key]) for key in figures]
        own = [row for row in categories if row["protocol"] == ours["protocol"]]
        for row, wanted in zip(own, expected["per_category"][theirs[label]], strict=True):
            assert row["category"] == wanted["label"]
            for key in ("n_gold", "precision", "recall", "f1"):
                assert number(row[key]) == near(wanted[key])


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """Each case is a field, and its six coders are both gold coders and runs. There is no text."""
    variables, codes = {}, {}
    for case in cases("cohen_kappa", "weighted_kappa"):
        given, level = case["inputs"], "ordinal" if "linear" in case["expected"] else "nominal"
        variables[case["name"]] = {"type": level, "categories": given["labels"]}
        codes[case["name"]] = [given["a"], given["b"]]
    for case in cases("krippendorff_alpha"):
        coders = case["inputs"]["coders"]
        scale = {"categories": sorted({0, *(v for c in coders for v in c if v is not None)})}
        for level in case["expected"]:
            name = f"{case['name']}_{level}"
            variables[name] = (
                {"type": "number"} if level == "interval" else {"type": level, **scale}
            )
            codes[name] = coders
    rows = [{"id": n} for n in range(max(len(coders[0]) for coders in codes.values()))]
    for name, coders in codes.items():
        for coder, values in enumerate((coders + [[]] * 6)[:6]):
            for n, row in enumerate(rows):
                row[f"{name}{coder}"] = values[n] if n < len(values) else None
    study = Study(
        tmp_path_factory.mktemp("judged"),
        rows,
        input={"fields_sent": None},
        runs={f"r{n}": {"columns": {name: f"{name}{n}" for name in codes}} for n in range(6)},
        comparisons={"two": ["r0", "r1"], "all": [f"r{n}" for n in range(6)]},
        gold={"coders": {name: [f"{name}{n}" for n in range(6)] for name in codes}},
    )
    study.write("codebook.yaml", {"variables": variables})
    study.snakemake()
    return study


@each("cohen_kappa", "weighted_kappa")
def test_kappa_of_runs_and_of_coders(judged, case):
    of_runs = judged.json("comparisons/two/comparison.json")["metrics"][case["name"]]
    _, of_coders = (r for r in judged.table("gold/agreement.csv") if r["field"] == case["name"])
    keys = {"kappa": "cohens_kappa", "n": "n_compared"}
    keys |= {distance: f"{distance}_kappa" for distance in ("linear", "quadratic")}
    for theirs in keys.keys() & case["expected"].keys():
        assert of_runs[keys[theirs]] == near(case["expected"][theirs])
        assert number(of_coders[keys[theirs]]) == near(case["expected"][theirs])


@each("krippendorff_alpha")
def test_alpha_of_runs_and_of_coders(judged, case):
    metrics = judged.json("comparisons/all/comparison.json")["metrics"]
    together = {r["field"]: r for r in judged.table("gold/agreement.csv") if not r["coder_a"]}
    for level, alpha in case["expected"].items():
        name = f"{case['name']}_{level}"
        assert metrics[name]["krippendorff_alpha"] == near(alpha)
        assert number(together[name]["krippendorff_alpha"]) == near(alpha)


def test_the_future_of_coding_table_for_all_32_runs(tmp_path):
    with (DATA / "future-of-coding/table3.csv").open() as file:
        figures = list(csv.DictReader(file))
    gold_of = {figure["run"]: figure["gold"] for figure in figures}
    study = Study(
        tmp_path,
        [{"id": ""}],
        input={"fields_sent": None},
        runs={run: {"columns": {field: run}} for run, field in gold_of.items()},
        gold={"columns": {field: field for field in gold_of.values()}, "split": {"dev": 1}},
        tuning={"protocols": list(gold_of)},
    )
    shutil.copyfile(DATA / "future-of-coding/future-of-coding.csv", tmp_path / "config/rows.csv")
    study.write(
        "codebook.yaml", {"variables": {f: {"categories": [0, 1]} for f in gold_of.values()}}
    )
    study.snakemake()

    ours = {}
    for field in set(gold_of.values()):
        for row in study.table(f"tuning/{field}/per_category.csv"):
            for metric in ("precision", "recall", "f1"):
                ours[row["protocol"], f"{metric}_{row['category']}"] = float(row[metric])
        for row in study.table(f"tuning/{field}/table.csv"):
            for theirs, key in {
                "accuracy": "accuracy",
                "kappa": "kappa",
                "f1_macro": "macro_f1",
            }.items():
                ours[row["protocol"], theirs] = float(row[key])
    checked = [figure for figure in figures if (figure["run"], figure["metric"]) in ours]
    assert len(checked) == 32 * 9
    for figure in checked:
        found = ours[figure["run"], figure["metric"]]
        assert found == near(float(figure["recomputed"]), 1e-6)
        assert not figure["published"] or found == near(float(figure["published"]), 0.005 + 1e-9)
