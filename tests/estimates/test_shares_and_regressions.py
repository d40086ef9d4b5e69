"""Estimates of labels made elsewhere, against oracles and statsmodels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from studies import Study

DATA = Path(__file__).parent.parent / "data"
ORACLES = json.loads((DATA / "statistics-oracles.json").read_bytes())
SHARES = [case for case in ORACLES if case["statistic"] == "gold_correct"]
FIGURES = ["share_naive", "share_corrected", "se", "ci_lo", "ci_hi"]


def numbers(rows, *columns):
    return [float(row[column] or "nan") for row in rows for column in columns]


def near(values):
    return pytest.approx(np.array(values, float).ravel().tolist(), abs=1e-7, nan_ok=True)


@pytest.fixture(scope="module")
def oracles(tmp_path_factory):
    """Each case is a field and a run over rows of its own, in a study with no text or provider."""
    rows, variables, runs, estimates = [], {}, {}, {}
    study = Study(tmp_path_factory.mktemp("oracles"), [{"id": ""}])
    for case in SHARES:
        name, given = case["name"], case["inputs"]
        ids = [f"{name}-{n}" for n in range(len(given["model"]))]
        blank = dict.fromkeys(other["name"] for other in SHARES)
        rows += [{"id": i, **blank, name: g} for i, g in zip(ids, given["gold"], strict=True)]
        said = [{"id": i, "said": m} for i, m in zip(ids, given["model"], strict=True)]
        study.write_rows(said[::-1], f"{name}.csv")
        variables[name] = {"categories": given["labels"]}
        runs[name] = {"columns": {name: "said"}, "path": f"{name}.csv"}
        estimates[name] = {"run": name, "share": name, "level": given["conf"]}
        estimates[f"{name}_difference"] = estimates[name] | {"method": "difference"}
    study.write_rows(rows)
    study.write("codebook.yaml", {"variables": variables})
    gold = {"columns": {name: name for name in runs}, "split": {"test": 1}, "sampling": "random"}
    study.configure(input={"fields_sent": {}}, runs=runs, gold=gold, estimates=estimates)
    study.snakemake()
    return study


@pytest.mark.parametrize("case", SHARES, ids=lambda case: case["name"])
def test_shares_match_the_oracle(oracles, case):
    expected = case["expected"]
    table = oracles.table(f"estimates/{case['name']}_difference.csv")
    assert list(table[0])[:6] == ["category", *FIGURES]
    assert numbers(table, *FIGURES) == near([[r[c] for c in FIGURES] for r in expected["table"]])
    default = numbers(oracles.table(f"estimates/{case['name']}.csv"), *FIGURES[1:2], *FIGURES[3:])
    limits = [[r["estimate"], r["ci_lo"], r["ci_hi"]] for r in expected["recommended_default"]]
    assert default == near(limits)


TOPICS = ["tax", "school", "007"]
CODEBOOK = {
    "variables": {
        "topic": {"categories": TOPICS},
        "tone": {"type": "number"},
        "urgent": {"type": "boolean"},
        "frames": {"type": "multi", "categories": ["cost", "rights"]},
    }
}
FIELDS = list(CODEBOOK["variables"])
FORMULAS = {
    "outcome": "I(topic == 'school') ~ party * center(year) + `seat share`",
    "regressor": "np.log(votes) ~ C(topic, Treatment('tax')) + tone + party",
}
ESTIMATES = {
    "topics": {"share": "topic", "by": "party"},
    "urgent": {"share": "urgent"},
    "frames": {"share": "frames", "by": ["party", "note"]},
    "tone": {"mean": "tone", "by": "party"},
    "logit": {"formula": "I(topic == 'school') ~ party", "family": "logit", "cluster": "sponsor"},
    "gaps": {"formula": "tone ~ age"},
    "thin": {"formula": "tone ~ I(sponsor == 's1')"},
} | {name: {"formula": formula} for name, formula in FORMULAS.items()}


def corpus(size=900):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "id": [f"r{n}" for n in range(size)],
            "text": [f"Text {n}" if n % 100 else " " for n in range(size)],
            "party": rng.choice(["left", "right"], size),
            "note": rng.choice(["=a", ""], size),
            "year": rng.integers(2000, 2020, size),
            "seat share": rng.random(size).round(4),
            "votes": rng.integers(1, 500, size),
            "age": [str(30 + n % 40) if n % 9 else "NA" for n in range(size)],
            "sponsor": [f"s{n}" for n in rng.integers(0, 80, size)],
            "topic": rng.choice(TOPICS, size),
            "tone": rng.normal(size=size).round(4),
            "urgent": rng.random(size) < 0.3,
            "frames": rng.choice(["cost", "rights", "cost;rights", "none"], size),
        }
    )
    frame["p"] = np.where(frame.party == "left", 0.2, 0.4)
    frame["drawn"] = rng.random(size) < frame.p
    for name in FIELDS:
        frame[f"said_{name}"] = frame[name].where(rng.random(size) < 0.85, frame[name].values[::-1])
        frame[f"gold_{name}"] = frame[name].where(frame.drawn)
    return frame


ALL = corpus()
KEPT = ALL[ALL.text != " "]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("estimates"), [{"id": ""}])
    study.write("rows.csv", ALL.to_csv(index=False))
    study.write("codebook.yaml", CODEBOOK)
    columns = {name: f"gold_{name}" for name in FIELDS}
    study.configure(
        runs={"theirs": {"columns": {name: f"said_{name}" for name in FIELDS}}},
        gold={"columns": columns, "split": {"test": 1}, "probability_column": "p"},
        estimates=ESTIMATES,
    )
    study.output = study.snakemake("all", "results/estimates/logit/dsl.csv")
    return study


def labelled(prefix):
    frame = KEPT.assign(**{name: KEPT[prefix + name] for name in FIELDS})
    return frame.rename(columns={"seat share": "seats"})


def pseudo_outcome(of):
    said, true = of(labelled("said_")) * 1.0, of(KEPT) * 1.0
    return said + KEPT.drawn / KEPT.p * (true - said)


def test_a_coded_outcome_is_least_squares_on_the_pseudo_outcome(study):
    frame = labelled("said_").assign(y=pseudo_outcome(lambda rows: rows.topic == "school"))
    frame["said"] = (frame.topic == "school") * 1.0
    table = study.table("estimates/outcome.csv")
    assert list(table[0])[:6] == ["term", "naive", "estimate", "se", "ci_lo", "ci_hi"]
    terms = [row["term"].replace("seat share", "seats") for row in table]
    fit, naive = (
        smf.ols(f"{y} ~ party * center(year) + seats", frame).fit(cov_type="HC0")
        for y in ("y", "said")
    )
    assert numbers(table, "estimate") == near(fit.params[terms])
    assert numbers(table, "se") == near(fit.bse[terms])
    assert numbers(table, "naive") == near(naive.params[terms])


def test_coded_regressors_correct_the_products(study):
    said, true = (smf.ols(FORMULAS["regressor"], labelled(prefix)) for prefix in ("said_", ""))
    w = (KEPT.drawn / KEPT.p).to_numpy()
    products = (said.exog.T * (1 - w)) @ said.exog + (true.exog.T * w) @ true.exog
    fit = np.linalg.solve(products, (said.exog.T * (1 - w) + true.exog.T * w) @ true.endog)
    table = {row["term"]: row for row in study.table("estimates/regressor.csv")}
    assert numbers([table[term] for term in said.exog_names], "estimate") == near(fit)


def test_a_clustered_logit(study):
    y = pseudo_outcome(lambda rows: rows.topic == "school")
    odds = np.log(y.groupby(KEPT.party).mean() / (1 - y.groupby(KEPT.party).mean()))
    table = study.table("estimates/logit.csv")
    assert numbers(table, "estimate") == near([odds.left, odds.right - odds.left])
    frame = labelled("said_").assign(y=lambda rows: (rows.topic == "school") * 1)
    clusters = {"groups": pd.factorize(frame.sponsor)[0], "use_correction": False}
    naive = smf.logit("y ~ party", frame).fit(cov_type="cluster", cov_kwds=clusters, disp=0)
    assert numbers(table, "naive_lo", "naive_hi") == near(naive.conf_int())


def test_means_by_group_and_their_difference(study):
    means = pseudo_outcome(lambda rows: rows.tone).groupby(KEPT.party).mean()
    assert numbers(study.table("estimates/tone.csv"), "estimate") == near(means)
    [row] = study.table("estimates/tone/differences.csv")
    assert (row["group_a"], row["group_b"], row["term"]) == ("left", "right", "tone")
    assert numbers([row], "estimate") == near([means.left - means.right])


def test_shares_by_group_leave_blank_rows_out_and_count_them(study):
    table = study.table("estimates/topics.csv")
    assert list(table[0])[:7] == ["party", "category", *FIGURES]
    assert [row["category"] for row in table] == TOPICS * 2
    for row in table:
        group = KEPT[KEPT.party == row["party"]]
        right = (group.topic == row["category"])[group.drawn].groupby(group.said_topic).mean()
        stratified = (right * group.said_topic.value_counts(normalize=True)).sum()
        naive = np.mean(group.said_topic == row["category"])
        assert numbers([row], "share_naive", "share_corrected") == near([naive, stratified])
        blank = np.sum(ALL.party == row["party"]) - len(group)
        assert numbers([row], "n_rows", "n_blank") == [len(group), blank]
    left, right = np.reshape(numbers(table, "share_corrected"), (2, 3))
    differences = study.table("estimates/topics/differences.csv")
    assert numbers(differences, "estimate") == near(left - right)
    assert "school: left - right" in study.output


def test_shares_of_booleans_and_of_sets(study):
    no, yes = study.table("estimates/urgent.csv")
    assert (no["category"], yes["category"]) == ("false", "true")
    assert numbers([yes], "share_naive") == near([KEPT.said_urgent.astype(bool).mean()])
    table = study.table("estimates/frames.csv")
    assert [row["note_input"] for row in table] == ["'=a", "'=a", "", ""] * 2
    group = KEPT[(KEPT.party == "right") & (KEPT.note == "")]
    assert numbers(table[-1:], "share_naive") == near([group.said_frames.str.contains("ri").mean()])


def test_rows_without_a_covariate_are_counted(study):
    gaps = int(np.sum(KEPT.age == "NA"))
    assert study.json("estimates/gaps/summary.json")["n_incomplete"] == gaps
    assert f"{gaps} rows lack a covariate" in study.table("estimates/gaps.csv")[0]["note"]


def test_a_thin_term_has_a_reason_and_no_interval(study):
    row = study.table("estimates/thin.csv")[1]
    assert (row["ci_lo"], row["ci_hi"], row["se"]) == ("", "", "") and "code more" in row["note"]


def test_the_export_for_dsl(study):
    rows = pd.read_csv(study.folder / "results/estimates/logit/dsl.csv")
    assert rows.record_id.tolist() == KEPT.id.tolist()
    assert rows.sponsor.tolist() == KEPT.sponsor.tolist()
    assert rows.labeled.tolist() == KEPT.drawn.tolist() == rows.topic_school.notna().tolist()
    assert rows.pred_topic_school.tolist() == (KEPT.said_topic == "school").tolist()
    assert rows.topic_school.dropna().tolist() == (KEPT.topic == "school")[KEPT.drawn].tolist()
    assert rows.sample_prob.tolist() == KEPT.p.tolist()


def test_tables_come_back_and_edits_rebuild_only_estimates(study):
    before = study.csv_bytes()
    assert "Nothing to be done" in study.snakemake()
    study.configure(estimates=ESTIMATES | {"topics": {"share": "topic"}})
    assert "theirs: " not in study.snakemake()
    assert not (study.folder / "results/estimates/topics/differences.csv").exists()
    study.configure(estimates=ESTIMATES)
    study.delete_results()
    study.snakemake("all", "results/estimates/logit/dsl.csv")
    assert study.csv_bytes() == before


def test_wrong_probabilities_are_refused(study, tmp_path):
    other = Study(tmp_path, [{"id": ""}])
    other.write("rows.csv", ALL.assign(p=0.9).to_csv(index=False))
    other.write("codebook.yaml", CODEBOOK)
    other.configure(**study.config)
    assert "by their probabilities" in other.rubricate("check", status=1)
