"""From `rubricate sample` over a filled sheet to an estimate."""

import csv
import re
from collections import Counter
from itertools import pairwise

import openpyxl
import pytest
from studies import Study


def rows(count, start=0):
    """The model says `maybe` once in 25 rows, and never errs on the others but for `no`."""
    made = []
    for n in range(start, start + count):
        said = "maybe" if n % 25 == 0 else ("yes", "no")[n % 2]
        true = "yes" if n % 10 == 1 else said
        text = "" if n % 100 == 99 else f"=Text {n}"
        made.append({"id": f"{n:04}", "text": text, "said": said, "true": true})
    return made


ROWS = rows(600)
TRUE = {row["id"]: row["true"] for row in rows(700)}
SAID = {row["id"]: row["said"] for row in rows(700)}
PICKED = [row["id"] for row in ROWS if row["said"] != row["true"]][:20]
GOLD = {"path": ["picked.csv"], "columns": {"label": "human"}}


def fill(path, coded=None):
    book = openpyxl.load_workbook(path)
    lines = list(book.worksheets[0].iter_rows(min_row=2))
    for cells in lines[:coded]:
        cells[2].value = TRUE[cells[0].value]
    book.save(path)
    return [cells[0].value for cells in lines]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Rows picked by hand to tune on, and then a stratified sample."""
    study = Study(
        tmp_path_factory.mktemp("sample"),
        ROWS,
        runs={"model": {"columns": {"label": "said"}}},
        gold=GOLD,
    )
    study.write_rows([{"id": id_, "human": TRUE[id_]} for id_ in PICKED], "picked.csv")
    assert "from a finished run" in study.rubricate("sample", 90, "--stratify", status=1)
    study.snakemake()
    study.said = study.rubricate("sample", 90, "--stratify")
    study.sheet = study.folder / "config/data/sample-1.xlsx"
    study.blank = openpyxl.load_workbook(study.sheet)
    study.drawn = fill(study.sheet)
    study.configure(
        gold=GOLD | {"path": ["picked.csv", "data/sample-1.xlsx"]},
        estimates={"labels": {"share": "label"}},
    )
    study.snakemake()
    return study


def test_the_sheet_is_blind_and_offers_the_labels(study):
    page, guide = study.blank.worksheets
    header, *lines = page.values
    assert header == ("id", "text", "human") and len(lines) == 90
    assert all(line[1:] == (f"=Text {int(line[0])}", None) for line in lines)
    assert page["B2"].data_type == "s"
    [rule] = page.data_validations.dataValidation
    offered = guide[rule.formula1.partition("!")[2].replace("$", "")]
    assert [cell.value for [cell] in offered] == ["yes", "no", "maybe"]
    said = [SAID[id_] for id_ in study.drawn]
    assert sum(a != b for a, b in pairwise(said)) > 20
    assert not set(study.drawn) & set(PICKED)
    assert "path: [picked.csv, data/sample-1.xlsx]" in study.said


def test_drawn_rows_are_holdout_with_their_probabilities(study):
    sizes = Counter(row["said"] for row in ROWS if row["text"] and row["id"] not in PICKED)
    taken = Counter(SAID[id_] for id_ in study.drawn)
    assert taken["maybe"] / sizes["maybe"] > 2 * taken["yes"] / sizes["yes"]
    splits = {row["record_id"]: row for row in study.table("gold/splits.csv")}
    for id_ in study.drawn:
        assert splits[id_]["split"] == "test"
        assert float(splits[id_]["probability"]) == taken[SAID[id_]] / sizes[SAID[id_]]


def test_picked_rows_stand_for_themselves_alone(study):
    rest = [row for row in ROWS if row["text"] and row["id"] not in PICKED]
    for row in study.table("estimates/labels.csv"):
        total = sum(TRUE[id_] == row["category"] for id_ in PICKED)
        for said, size in Counter(one["said"] for one in rest).items():
            hits = [TRUE[id_] == row["category"] for id_ in study.drawn if SAID[id_] == said]
            total += size * sum(hits) / len(hits)
        assert float(row["share_corrected"]) == pytest.approx(total / 594)
        assert (row["n_rows"], row["n_blank"], row["n_gold"], row["n_known"]) == (
            ("594", "6", "90", "20")
        )


def test_planning_draws_nothing_and_no_sheet_is_overwritten(study):
    wide, narrow = (study.rubricate("sample", "--width", width) for width in (0.2, 0.05))
    assert int(wide.split()[0]) < int(narrow.split()[0])
    more = re.search(r"rubricate sample (\d+)", narrow)[1]
    assert int(more) == int(narrow.split()[0]) - 90
    assert "may hold labels" in study.rubricate("sample", 5, "--out", study.sheet, status=1)
    assert "Only 484 rows are left" in study.rubricate("sample", 485, status=1)
    assert len(list((study.folder / "store/samples").iterdir())) == 1


@pytest.mark.slow
def test_new_rows_need_a_new_sample_which_may_be_coded_in_part(study):
    study.write_rows(rows(700))
    assert "99 rows had no chance of being drawn" in study.snakemake(status=1)
    assert not (study.folder / "results/estimates/labels.csv").exists()
    study.rubricate("sample", 100, "--out", "config/second.csv")
    with (study.folder / "config/second.csv").open(newline="") as file:
        sheet = list(csv.DictReader(file))
    assert not {row["id"] for row in sheet} & {*study.drawn, *PICKED}
    coded = [row | {"human": TRUE[row["id"]]} for row in sheet[:70]]
    study.write_rows(coded + sheet[70:], "second.csv")
    study.configure(gold=GOLD | {"path": ["picked.csv", "data/sample-1.xlsx", "second.csv"]})
    study.snakemake()
    row = study.table("estimates/labels.csv")[0]
    assert row["n_gold"] == "160" and "70 of the 100 rows of second.csv are coded" in row["note"]
    # Both waves together stand for the corpus once, so that neither outweighs the other in a score.
    chances = [float(row["probability"] or 1) for row in study.table("gold/splits.csv")]
    assert sum(1 / chance for chance in chances) == pytest.approx(693, rel=0.15)


@pytest.mark.slow
def test_a_study_without_gold_is_told_what_to_add(tmp_path):
    study = Study(tmp_path, ROWS, runs={"model": {"columns": {"label": "said"}}})
    said = study.rubricate("sample", 40)
    fill(tmp_path / "config/data/sample-1.xlsx")
    section = re.search(r"  gold:\n(    .*\n)+", said)[0].replace("\n  ", "\n").lstrip()
    config = (tmp_path / "config/config.yaml").read_text()
    study.write("config.yaml", f"{config}{section}estimates: {{labels: {{share: label}}}}\n")
    study.snakemake()
    assert study.json("estimates/labels/summary.json")["n_holdout"] == 40
