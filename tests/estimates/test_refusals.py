"""What is wrong with an estimate is said before any request is sent."""

import pytest
from standin import StandIn
from studies import Study, provider, texts

ROWS = [
    row | {"party": "ab"[n % 2], "size": n, "same": "x", "gap": n % 7 or "", "human": ""}
    for n, row in enumerate(texts(60))
]
for n, row in enumerate(ROWS):
    row["age"] = "4O" if n == 5 else 20 + n
for row in ROWS[:30]:
    row["human"] = "yes"
YES = "I(label == 'yes')"
FAULTS = {
    "label": ({"formula": "I(label == 'yse') ~ party"}, 'Did you mean "yes"?'),
    "column": ({"formula": f"{YES} ~ prty"}, 'no column "prty". Did you mean "party"?'),
    "group": ({"share": "label", "by": "prty"}, 'no column "prty"'),
    "coded_group": ({"share": "label", "by": "label"}, "is coded by the model"),
    "cluster": ({"formula": f"{YES} ~ party", "cluster": "gap"}, "gap is empty for d0, d7"),
    "field": ({"share": "lable"}, 'Did you mean "label"?'),
    "uncoded": ({"formula": "size ~ party"}, "names no answer field"),
    "labels": ({"formula": "label ~ party"}, f"as in {YES}"),
    "mean": ({"mean": "label"}, "Use `share`"),
    "zero": ({"formula": f"{YES} ~ log(size)"}, "no finite value in 1 rows"),
    "logit": ({"formula": "size ~ label", "family": "logit"}, "between 0 and 1"),
    "constant": ({"formula": f"{YES} ~ same"}, "same value in every row"),
    "collinear": ({"formula": f"{YES} ~ size + I(2 * size)"}, "follows from the terms before"),
    "typo": ({"formula": f"{YES} ~ age"}, 'holds numbers, but also "4O"'),
    "syntax": ({"formula": f"{YES} ~ (party"}, "cannot be read"),
    "call": ({"formula": f"{YES} ~ open('ran', 'w')"}, "is not allowed"),
    "attribute": ({"formula": f"{YES} ~ I(size.to_csv('ran'))"}, "is not allowed"),
    "module": ({"formula": f"{YES} ~ np.save('ran', size)"}, "is not allowed"),
    "explosion": ({"formula": f"{YES} ~ (party + size + label)**99"}, "too many terms"),
    "braces": ({"formula": "{__import__('os').mkdir('ran')} ~ label"}, "is not allowed"),
    "nested": ({"formula": f"{YES} ~ C(party, Treatment(open('ran', 'w')))"}, "is not allowed"),
}


@pytest.fixture(scope="module")
def server():
    with StandIn() as server:
        yield server


def study_with(folder, server, estimates, **gold):
    gold = {"columns": {"label": "human"}, **gold}
    return Study(folder, ROWS, providers={"own": provider(server)}, gold=gold, estimates=estimates)


def test_all_faults_at_once_and_no_code_is_run(tmp_path, server):
    estimates = {name: estimate for name, (estimate, _) in FAULTS.items()}
    study = study_with(tmp_path, server, estimates, sampling="random")
    for output in (study.rubricate("check", status=1), study.snakemake(status=1)):
        for name, (_, message) in FAULTS.items():
            [line] = [line for line in output.splitlines() if f" estimates.{name}." in line]
            assert message in line and "config.yaml, line " in line
    assert not list(tmp_path.rglob("ran*")) and not server.calls


def test_gold_that_is_no_probability_sample(tmp_path, server):
    study = study_with(tmp_path, server, {"labels": {"share": "label"}})
    assert "not declared as one" in study.snakemake(status=1)
    study.configure(gold=None)
    assert "rubricate sample" in study.snakemake(status=1)
    assert not server.calls and not (tmp_path / "results/estimates/labels.csv").exists()


def test_hand_picked_gold_is_told_the_way_to_a_stratified_sample(tmp_path):
    runs = {"model": {"columns": {"label": "said"}}}
    rows = [row | {"said": ("yes", "no")[row["size"] % 2]} for row in ROWS]
    gold, estimates = {"columns": {"label": "human"}}, {"labels": {"share": "label"}}
    study = Study(tmp_path, rows, runs=runs, gold=gold | {"path": "later.csv"}, estimates=estimates)
    draw = ("sample", 10, "--stratify")
    assert "take `gold`, `estimates` out" in study.rubricate(*draw, status=1)
    study.configure(gold=gold)
    assert "take `estimates` out" in study.rubricate(*draw, status=1)
    assert "take `estimates` out" in study.rubricate("check", status=1)
    study.configure(estimates=None)
    study.snakemake("results/runs/model/outputs/merged.csv")
    assert "Drew 10 of 30 rows" in study.rubricate(*draw)
