"""Gold tables as people keep them, and splits that never move."""

import random
from collections import Counter

import pytest
from studies import Study, texts

from rubricate.errors import StudyError
from rubricate.store.splits import allocate, load_gold, place_drawn, place_new
from rubricate.store.store import Store
from rubricate.study.load import load_study
from rubricate.study.rows import read_rows

GOLD = {"path": "gold.csv", "columns": {"label": "human"}}


def study_with(folder, table, rows=12, **gold):
    study = Study(folder, texts(rows), providers={"local": {}}, gold=GOLD | gold)
    study.write("gold.csv", table)
    return study


def gold_of(study, keep=False):
    loaded = load_study(root=study.folder)
    gold = load_gold(loaded, read_rows(loaded))
    if keep:
        place_new(Store(study.folder), gold)
    return gold


def splits(gold):
    return dict(zip(gold.ids.to_pylist(), gold.splits, strict=True))


def labelled(numbers):
    return "id,human\n" + "".join(f"d{n},{'no' if n % 4 else 'yes'}\n" for n in numbers)


@pytest.mark.parametrize(
    ("variable", "cells", "expected"),
    [
        ({"categories": ["Not sure", "no"]}, [" not  SURE ", "NO", "NA"], ["Not sure", "no"]),
        ({"categories": ["NA", "EU"]}, ["NA", "eu", " "], ["NA", "EU"]),
        ({"categories": ["007", "1", "-1"]}, ["7", "1.0", "-1"], ["007", "1", "-1"]),
        ({"categories": ["07", "7"]}, ["7", "07"], ["7", "07"]),
        ({"type": "boolean"}, ["TRUE", "no", "1.0", "0"], [True, False, True, False]),
        ({"type": "number"}, ["0,5", "2", "NA"], [0.5, 2]),
        ({"type": "integer"}, ["3.0", "-2"], [3, -2]),
        (
            {"type": "multi", "categories": ["a", "b", "c, d"]},
            ["B; a", "c, d", '["b"]', "['a', 'b']", "a,b", "none", "[]", "a|c, d"],
            [["a", "b"], ["c, d"], ["b"], ["a", "b"], ["a", "b"], [], [], ["a", "c, d"]],
        ),
    ],
)
def test_labels_are_read_as_people_type_them(tmp_path, variable, cells, expected):
    study = study_with(tmp_path, "")
    study.write("codebook.yaml", {"variables": {"label": variable}})
    study.write_rows([{"ID ": f" d{n}", "Human": c} for n, c in enumerate(cells)], "gold.csv")
    assert gold_of(study).labels("label").to_pylist() == expected


def test_check_names_every_bad_row_at_once(tmp_path):
    study = study_with(tmp_path, "id,human\nd0,yes\nd1,yse\nd99,no\nd0,no\n,no\n")
    output = study.rubricate("check", status=1)
    for problem in (
        'line 3: id "d1": human is "yse", which is not a label of label (yes, no, maybe)',
        'line 4: id "d99" is not in',
        'line 5: id "d0": line 2 has this id too',
        "line 6: id is empty",
    ):
        assert problem in output
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"tuning": {"split": "Test"}}, "is the holdout"),
        ({"gold": {"columns": {"label": "text"}}}, "the model must not see it"),
        ({"gold": GOLD | {"coders": {"label": ["a", "TEXT"]}}}, "the model must not see it"),
        ({"gold": GOLD | {"split": {"dev": 0.5, "test": 0.4}}}, "add up to 0.9"),
        ({"gold": GOLD | {"split": {"a": 0.5, "b": 0.5}}}, "set `holdout`"),
        ({"gold": GOLD | {"columns": {"lable": "human"}}}, 'Did you mean "label"'),
        ({"gold": None, "validation": ["local"]}, "needs human labels"),
        ({"validation": ["locl"]}, 'Did you mean "local"'),
        ({"comparisons": {"c": ["local"]}}, "two or more runs"),
    ],
)
def test_bad_settings_are_refused(tmp_path, sections, message):
    study = study_with(tmp_path, labelled(range(12)))
    study.configure(**sections)
    with pytest.raises(StudyError, match=message):
        gold_of(study)


def test_gold_in_the_input_and_gold_joined_by_text(tmp_path):
    study = study_with(tmp_path, "text,human\nText number 2.,no\nText number 0.,yes\n")
    study.write_rows([row | {"mine": ["yes", "", "no"][n]} for n, row in enumerate(texts(3))])
    study.configure(input={"id_column": None})
    joined = gold_of(study)
    study.configure(gold={"columns": {"label": "mine"}})
    inside = gold_of(study)
    assert joined.ids == inside.ids
    assert joined.labels("label").to_pylist() == inside.labels("label").to_pylist() == ["yes", "no"]


CODES = {  # Three coders and the final label.
    "d0": ("yes", "yes", "", ""),
    "d1": ("yes", "no", "yes", ""),
    "d2": ("yes", "no", "", ""),
    "d3": ("yes", "no", "yes", "maybe"),
    "d4": ("", "", "", ""),
}


@pytest.mark.parametrize("shape", ["wide", "long", "a file each"])
@pytest.mark.parametrize(("rule", "second"), [("majority", "yes"), ("unanimous", None)])
def test_coders_are_settled_or_listed(tmp_path, shape, rule, second):
    study = study_with(tmp_path, "")
    names = ["a", "b", "c", "human"]
    settings = {"coders": {"label": names[:3]}}
    wide = [{"id": id_, **dict(zip(names, codes, strict=True))} for id_, codes in CODES.items()]
    study.write_rows(wide, "gold.csv")
    if shape == "long":
        who = {"human": "Adjudicated"}
        long = [{"id": r["id"], "who": who.get(n, n), "human": r[n]} for r in wide for n in names]
        study.write_rows(long, "gold.csv")
        settings = {"coder_column": "who"}
    elif shape == "a file each":
        for name in names:
            study.write_rows([{"id": row["id"], name: row[name]} for row in wide], f"{name}.csv")
        settings["path"] = [f"{name}.csv" for name in names]
    study.configure(gold=GOLD | settings | {"settle": rule})
    gold = gold_of(study)
    assert gold.labels("label").to_pylist() == ["yes", second, None, "maybe"]
    how = ["", "majority" if second else "unsettled", "unsettled", "adjudication"]
    assert gold.settled_by("label").tolist() == how
    assert gold.coders("label")["b"].to_pylist() == ["yes", "no", "no", "no"]


def test_two_tables_that_contradict_each_other_are_refused(tmp_path):
    study = study_with(tmp_path, "id,human\nd0,yes\nd1,no\n", path=["gold.csv", "more.csv"])
    study.write("more.csv", "id,human\nd1,no\nd0,no\n")
    with pytest.raises(StudyError, match=r'more.csv, line 3: id "d0": another gold row') as error:
        gold_of(study)
    assert len(error.value.problems) == 1


def test_a_split_never_moves_and_later_rows_restore_the_shares(tmp_path):
    study = study_with(tmp_path, labelled(range(40)), rows=100)
    first = gold_of(study, keep=True)
    counts = Counter(zip(first.labels("label").to_pylist(), first.splits, strict=True))
    assert counts == {("yes", "dev"): 6, ("yes", "test"): 4, ("no", "dev"): 18, ("no", "test"): 12}

    study.write("gold.csv", labelled(reversed(range(80))))
    study.configure(gold=GOLD | {"seed": 1, "split": {"dev": 0.5, "test": 0.5}})
    second = gold_of(study, keep=True)
    assert splits(first).items() <= splits(second).items()
    assert Counter(second.splits) == {"dev": 40, "test": 40}

    study.configure(gold=GOLD | {"holdout": "dev"})
    with pytest.raises(StudyError, match="holdout"):
        gold_of(study)


def test_the_seed_decides_and_the_order_of_rows_does_not(tmp_path):
    study = study_with(tmp_path, labelled(range(40)), rows=40)
    first = splits(gold_of(study))
    study.write_rows(texts(40)[::-1])
    assert splits(gold_of(study)) == first
    study.configure(gold=GOLD | {"seed": 7})
    assert splits(gold_of(study)) != first


def test_a_split_column_cannot_move_a_row_or_store_a_slip(tmp_path):
    study = study_with(tmp_path, "id,human,s\nd0,yes,Dev\nd1,no,tets\n", split_column="s")
    with pytest.raises(StudyError, match='Did you mean "test"'):
        gold_of(study)
    study.write("gold.csv", "id,human,s\nd0,yes,Dev\nd1,no,test\n")
    assert gold_of(study, keep=True).splits.tolist() == ["dev", "test"]
    study.write("gold.csv", "id,human,s\nd0,yes,test\nd1,no,test\n")
    with pytest.raises(StudyError, match='"d0" from dev to test'):
        gold_of(study)


def test_a_drawn_wave_is_all_holdout_and_carries_its_probabilities(tmp_path):
    study = study_with(tmp_path, labelled(range(5)))
    gold_of(study, keep=True)
    place_drawn(Store(tmp_path), "test", ["d7", "d8", "d9"], [0.5, 0.25, 0.25])
    study.write("wave.csv", "record_id,human\nd8,yes\nd7,no\nd9,\n")
    study.configure(gold=GOLD | {"path": ["gold.csv", "wave.csv"]})
    holdout = gold_of(study).of_split("test")
    assert holdout.where(holdout.drawn).ids.to_pylist() == ["d7", "d8"]
    assert holdout.weights.tolist() == [1, 1, 2, 4]


@pytest.mark.parametrize("seed", range(60))
def test_shares_hold_overall_and_in_each_stratum(seed):
    rng = random.Random(seed)
    size, share = rng.randint(1, 120), rng.choice([0.1, 1 / 3, 0.5, 0.6, 1])
    strata = rng.choices("abcdefghij", [rng.random() ** 4 for _ in range(10)], k=size)
    lots = [rng.random() for _ in strata]
    splits = allocate([""] * size, strata, lots, {"dev": share, "test": 1 - share})
    assert "" not in splits
    assert abs(splits.count("dev") - share * size) <= 0.5 + 1e-9
    held = Counter(zip(strata, splits, strict=True))
    for stratum, count in Counter(strata).items():
        assert abs(held[stratum, "dev"] - share * count) < 1 + 1e-9
