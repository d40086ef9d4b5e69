"""Tuning and the holdout, as a researcher goes through them."""

import json
import re

import pytest
from scipy.stats import binomtest
from standin import StandIn
from studies import Study, provider, texts

# It logs each call, and is right only under the terse prompt.
KEYWORD_CODER = """
from pathlib import Path

def answer(request):
    text = request.records[0]["text"]
    with open("calls.log", "a") as log:
        log.write(f"{request.user!r}\\n")
    if Path("outage").exists() and text in Path("outage").read_text().split(","):
        raise RuntimeError("the line is down")
    terse = request.user.rstrip().endswith("Label:")
    label = "positive" if terse and "benefit" in text else "negative"
    return {"response_text": label, "sent_tokens": 10, "rec_tokens": 1} if terse else label
"""
COUNTING_CODER = """
COUNTS = {
    "clear benefit 1": {"total_tokens": 100, "sent_tokens": 1, "rec_tokens": 1},
    "clear benefit 2": {"sent_tokens": 7},
    "clear benefit 3": {"total_tokens": -1},
    "clear benefit 4": {"sent_tokens": 1.5, "rec_tokens": 1},
}

def answer(request):
    text = request.records[0]["text"]
    reply = "Positive." if text == "clear benefit 5" else "positive"
    return {"response_text": reply, **COUNTS.get(text, {"sent_tokens": 4, "rec_tokens": 1})}
"""
TONES = {"positive": "Approving.", "negative": "Critical."}


def keyword_study(folder, **sections):
    """The example of LLMRcontent's `tune_protocol`."""
    rows = [
        {"id": f"{tone[0]}{n}", "text": f"{words} {n}", "tone": tone}
        for tone, words in [("positive", "clear benefit"), ("negative", "serious harm")]
        for n in range(1, 21)
    ]
    study = Study(
        folder,
        rows,
        task={"reply": "label"},
        providers={"python": {"function": "coder.py:answer"}},
        protocols={
            "plain": {"label": "model"},
            "terse": {"label": "model", "prompt": {"user_file": "terse.txt"}},
        },
        gold={"columns": {"tone": "tone"}, "split": {"dev": 0.5, "test": 0.5}},
        tuning={"protocols": ["plain", "terse"]},
    )
    study.configure(**sections)
    study.write("codebook.yaml", {"variables": {"tone": {"categories": TONES}}})
    study.write("coder.py", KEYWORD_CODER)
    study.write("terse.txt", "${codebook}\n\n${field_text}\nLabel:")
    return study


def calls(study):
    log = study.folder / "calls.log"
    return log.read_text().splitlines() if log.exists() else []


def ids_in(study, split):
    return [row["record_id"] for row in study.table("gold/splits.csv") if row["split"] == split]


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    study = keyword_study(tmp_path_factory.mktemp("keywords"), validation=["terse"])
    study.snakemake()
    return study


def test_the_table_of_llmrcontents_example(tuned):
    table = tuned.table("tuning/tone/table.csv")
    first = "protocol n accuracy acc_lo acc_hi macro_f1 parse_failures tokens protocol_id split"
    assert list(table[0])[:10] == first.split()
    assert columns(table, "protocol", "protocol_id", "n", "accuracy", "tokens", "recommended") == [
        ("model.1", "2", "20", "1", "220", "true"),
        ("model", "1", "20", "0.5", "", "false"),
    ]
    assert float(table[1]["acc_lo"]) == pytest.approx(binomtest(10, 20).proportion_ci().low)
    assert columns(table, "kappa", "majority_baseline") == [("1", "0.5"), ("0", "0.5")]
    usage = tuned.table("tuning/tone/usage.csv")
    assert [[*row.values()][:5] for row in usage] == [
        ["model.1", "20", "0", "2", "0"],
        ["model", "20", "20", "1", "0"],
    ]
    assert len(calls(tuned)) == 60


def test_pairs_and_errors(tuned):
    [pair] = tuned.table("tuning/tone/pairs.csv")
    assert float(pair["p"]) == float(pair["p_holm"]) == pytest.approx(binomtest(0, 10).pvalue)
    assert float(pair["diff_lo"]) < float(pair["difference"]) == -0.5 < float(pair["diff_hi"]) < 0
    expected = [
        ("model", id_, f"clear benefit {id_[1:]}", "positive", "negative")
        for id_ in ids_in(tuned, "dev")
        if id_[0] == "p"
    ]
    errors = tuned.table("tuning/tone/errors.csv")
    assert columns(errors, "protocol", "record_id", "text", "gold", "predicted") == expected


def test_the_holdout_is_scored_once(tuned):
    assert [row["record_id"] for row in tuned.merged("validation/terse")] == ids_in(tuned, "test")
    assert columns(tuned.table("validation/terse/confusion.csv"), "gold", "predicted", "n") == [
        ("positive", "positive", "10"),
        ("positive", "negative", "0"),
        ("negative", "positive", "0"),
        ("negative", "negative", "10"),
    ]
    ledger = tuned.table("validation/ledger.csv")
    assert columns(ledger, "split", "n", "accuracy", "look") == [("test", "20", "1", "1")]
    assert "Nothing to be done" in tuned.snakemake()


def test_an_edited_protocol_and_a_quoted_holdout_row_stop_the_study(tuned, tmp_path):
    study = keyword_study(tmp_path, validation=["terse"])
    (tmp_path / "store").symlink_to(tuned.folder / "store")
    study.write("terse.txt", "${codebook}\n\nText: ${field_text}\nLabel:")
    assert "rubricate lock terse" in study.rubricate("check", status=1)

    held_out = next(id_ for id_ in ids_in(tuned, "test") if id_[0] == "p")
    quoting = [{"label": "positive", "examples": [f"Clear benefit {held_out[1:]}"]}, "negative"]
    study.write("quoting.yaml", {"variables": {"tone": {"categories": quoting}}})
    protocols = {"plain": {"examples": [held_out]}, "terse": {"codebook": "quoting.yaml"}}
    study.configure(protocols=protocols, validation=None)
    output = study.rubricate("check", status=1)
    for name in protocols:
        assert f'"{name}" shows the holdout row "{held_out}" as' in output


@pytest.mark.slow
def test_the_ledger_keeps_every_look_and_counts_no_rebuild(tmp_path):
    study = keyword_study(
        tmp_path, validation=["terse"], tuning=None, runs={"all": {"protocol": "terse"}}
    )
    study.snakemake()
    tables, asked = study.csv_bytes(), len(calls(study))
    assert asked == 40
    study.delete_results()
    study.snakemake("--config", "offline=true")
    assert study.csv_bytes() == tables

    study.write("terse.txt", "${field_text}\nTone:")
    for _ in range(2):
        assert "rubricate lock terse" in study.snakemake(status=1)
    assert len(calls(study)) == asked
    study.rubricate("lock", "terse")
    study.snakemake()
    ledger = study.table("validation/ledger.csv")
    assert columns(ledger, "look", "accuracy") == [("1", "1"), ("2", "0.5")]

    # Last week's version comes back at no cost, and to look at it again is no new look.
    old = re.search(r"terse +([0-9a-f]{12})", study.rubricate("status"))[1]
    study.configure(
        protocols=study.config["protocols"] | {"old": {"version": old}},
        runs={"all": {"protocol": "terse"}, "before": {"protocol": "old"}},
        comparisons={"edit": ["before", "all"]},
        validation=["old"],
    )
    study.snakemake()
    assert len(calls(study)) == 80
    assert study.json("comparisons/edit/comparison.json")["disagreement_rows"] == 20
    assert study.table("validation/ledger.csv") == ledger

    study.delete_results()
    study.configure(validation=None, gold=None, comparisons=None)
    study.snakemake("results/validation/ledger.csv")
    assert study.table("validation/ledger.csv") == ledger


@pytest.mark.slow
def test_failed_calls_are_listed_and_only_they_are_asked_again(tmp_path):
    study = keyword_study(tmp_path, gold={"columns": {"tone": "tone"}, "split": {"dev": 1}})
    (tmp_path / "outage").write_text("clear benefit 3,serious harm 1")
    study.snakemake(status=3)
    assert not (tmp_path / "results/tuning/tone/table.csv").exists()
    runs = json.loads(study.rubricate("status", "tuning", "--json"))["runs"]
    failed = [call for run in runs for call in run["failed_calls"]]
    assert columns(failed, "record_id", "unit_id", "protocol_id", "replicate") == [
        (id_, unit, protocol, 1) for protocol in (1, 2) for id_, unit in [("p3", 3), ("n1", 21)]
    ]
    assert all("the line is down" in call["message"] for call in failed)

    (tmp_path / "outage").unlink()
    asked = len(calls(study))
    study.snakemake()
    assert len(calls(study)) == asked + 4
    table = study.table("tuning/tone/table.csv")
    assert columns(table, "n", "accuracy", "parse_failures") == [
        ("40", "1", "0"),
        ("40", "0.5", "0"),
    ]


@pytest.mark.slow
def test_a_new_few_shot_protocol_is_all_that_is_asked(tmp_path):
    study = keyword_study(tmp_path)
    study.snakemake()
    shown = ids_in(study, "dev")[0]
    study.configure(
        protocols=study.config["protocols"] | {"shots": {"examples": [shown]}},
        tuning={"protocols": ["plain", "terse", "shots"]},
    )
    study.snakemake()
    new = calls(study)[40:]
    example = f"<text>clear benefit {shown[1:]}</text>\\n<answer>positive</answer>"
    assert len(new) == 20 and all(example in prompt for prompt in new)
    assert set(columns(study.table("tuning/tone/table.csv"), "n", "examples_left_out")) == {
        ("19", "1")
    }


@pytest.mark.slow
def test_a_paid_tuning_is_approved_reused_and_priced(tmp_path):
    with StandIn() as server:
        prices = {
            name: {"sync_input_price_per_million": usd, "sync_output_price_per_million": usd}
            for name, usd in [("dear", 10), ("cheap", 1)]
        }
        study = Study(
            tmp_path,
            [row | {"human": "yes"} for row in texts(20)],
            providers={name: provider(server, model=name, **own) for name, own in prices.items()},
            gold={"columns": {"label": "human"}},
            tuning={"protocols": list(prices)},
        )
        assert "rubricate approve tuning" in study.snakemake(status=3)
        study.rubricate("approve", "tuning", "--yes")
        study.snakemake()
        rows = {row["protocol"]: row for row in study.table("tuning/label/table.csv")}
        for name, usd in [("dear", 10), ("cheap", 1)]:
            expected = int(rows[name]["tokens"]) * usd / 1e6 / 12 * 1000
            assert float(rows[name]["usd_per_1000_rows"]) == pytest.approx(expected)
        assert rows["cheap"]["recommended"] == "true"

        study.configure(runs={"full": {"protocol": "cheap"}})
        study.rubricate("approve", "--yes")
        study.snakemake()
        assert study.summary("full")["answers_from_store"] == 12


@pytest.mark.slow
def test_bad_gold_holds_back_every_run_and_two_edits_at_once_are_both_built(tmp_path):
    runs = {name: {"protocol": name} for name in ("plain", "terse")}
    study = keyword_study(
        tmp_path,
        tuning=None,
        runs=runs,
        comparisons={"prompts": ["plain", "terse"]},
        gold={"path": "gold.csv", "columns": {"tone": "tone"}},
    )
    study.write("gold.csv", "id,tone\np1,postive\n")
    assert 'gold.csv, line 2: id "p1": tone is "postive"' in study.snakemake(status=1)
    assert not calls(study)
    study.write("gold.csv", "id,tone\np1,positive\n")
    study.snakemake()

    study.write("gold.csv", "id,tone\np1,positive\nn1,negative\n")
    study.configure(comparisons={"prompts": ["terse", "plain"]})
    study.snakemake()
    assert len(study.table("gold/splits.csv")) == 2
    assert study.json("comparisons/prompts/comparison.json")["run_a"] == "terse"
    assert "Nothing to be done" in study.snakemake()


@pytest.mark.slow
def test_tokens_follow_llmrcontent_and_include_retries(tmp_path):
    study = keyword_study(
        tmp_path,
        tuning={"protocols": ["plain"]},
        gold={"columns": {"tone": "tone"}, "split": {"dev": 1}},
    )
    study.write("coder.py", COUNTING_CODER)
    assert "Warning: 2 calls of plain" in study.snakemake()
    [usage], [row] = (study.table(f"tuning/tone/{name}.csv") for name in ("usage", "table"))
    assert (usage["calls"], usage["retries"], usage["tokens_unknown"]) == ("42", "2", "3")
    assert (row["tokens"], row["parse_failures"]) == (str(100 + 38 * 5), "1")
