"""The report, the pieces of a paper, and the drift check."""

import re
import shutil
import zipfile
from html import unescape
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from planted import LABELS, MARKUP, TEXT
from pypdf import PdfReader
from studies import Study, texts

from rubricate.reports.page.blocks import Paragraph, Table
from rubricate.reports.page.canvas import Scale
from rubricate.reports.page.markup import latex_text, markdown
from rubricate.results.summary import label_counts
from rubricate.study.schema import AnswerField

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def words(results):
    page = (results / "report.html").read_text("utf-8").partition("<body>")[2]
    return " ".join(unescape(re.sub("<[^>]*>", " ", page)).split())


def test_it_opens_with_what_was_coded_how_well_and_what_needs_attention(built):
    opening = words(built.whole).partition("Distribution of topic")[0]
    assert "Coded 118 rows of 120" in opening
    assert "Accuracy: topic 80.0%" in opening and "on 60 holdout rows" in opening
    assert "no answer for 2 rows: 1 blank and 1 invalid" in opening
    assert "the whole study has spent $0.0" in opening


def test_an_unapproved_run_leaves_a_report_that_says_so(built):
    page = words(built.unapproved)
    assert "Unfinished or not yet approved: tuning/plain, tuning/shots" in page
    assert "still lacks the tuning" in page and "Accuracy: topic 80.0%" in page
    assert "Unfinished" not in words(built.whole)


def test_drift_shows_agreement_and_the_served_versions(built):
    summary = built.study.json("comparisons/drift/comparison.json")
    numbers = {int(row["record_id"][1:]) for row in built.study.merged("recheck")} - {7, 119}
    same = [number % 2 == 1 or number % 5 == 0 for number in numbers]
    assert summary["metrics"]["topic"]["percent_agreement"] == pytest.approx(sum(same) / len(same))
    assert summary["served_model_changed"] is True
    change = 'has changed: coder-v1 in "full"; coder-v2 in "recheck"'
    assert change in built.output and change in words(built.whole)
    assert f"Rows on which they differ {same.count(False)} rows" in words(built.whole)


def test_the_methods_and_the_checklist_are_filled_in_with_blanks_left(built):
    methods = (built.whole / "paper/methods.md").read_text("utf-8")
    for fact in ("120 rows", "coder-v1", "2 protocols", "80.0%", "scored once", "60 test"):
        assert fact in methods
    assert "**[AUTHOR: number of coders" in methods
    checklist = (built.whole / "paper/checklist.md").read_text("utf-8")
    items = "A.1 A.2 B.1 B.2 B.3 B.4 B.5 C.1 C.2 D.1 E.1 E.2 F.1 G.1"
    assert " ".join(re.findall(r"(?m)^\| (\w\.\d) ", checklist)) == f"{items} {items}"


def test_labels_stay_text_in_the_papers_tables_and_figures(built):
    paper = built.whole / "paper"
    table = MARKDOWN.render((paper / "tables/holdout-plain-topic-categories.md").read_text("utf-8"))
    assert [unescape(cell) for cell in re.findall(r"<tr>\n<td[^>]*>([^<]*)</td>", table)] == LABELS
    latex = (paper / "tables/holdout-plain-topic-categories.tex").read_text("utf-8")
    assert r"\$5\_\{a\} \#1 100\% & 20 &" in latex and r"\textgreater{} \& peace & 20 &" in latex
    drawn = [*ElementTree.parse(paper / "figures/labels-full-topic.svg").getroot().itertext()]
    assert set(LABELS) <= set(drawn)
    printed = PdfReader(paper / "figures/labels-full-topic.pdf").pages[0].extract_text()
    assert all(label in printed for label in LABELS)


SYNTAX = st.lists(st.sampled_from([*"\\`*_[]()<>|&$~^#{}%!-+.1a \n", "&amp;", "http://a.b"]))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(SYNTAX.map("".join).filter(str.strip))
def test_any_text_stays_text_in_markdown_and_latex(text):
    plain = " ".join(text.split())
    for block, tag in ((Paragraph(text), "p"), (Table("", ["a"], [[text]]), "td")):
        shown = re.search(f"<{tag}(?: [^>]*)?>([^<]*)</{tag}>", MARKDOWN.render(markdown([block])))
        assert unescape(shown[1]) == plain
    escapes = r"\\text(backslash|ascii\w+|less|greater|bar)\{\}|\\[&%$#_{}]|\{[][*]?\}"
    assert not set(re.sub(escapes, "", latex_text(text))) & set("\\{}$&#^_%~[")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.floats(-1e12, 1e12).map(lambda value: round(value, 12)), min_size=1))
def test_an_axis_holds_every_value(values):
    scale = Scale.around(values, 0, 100)
    assert 2 <= len(scale.ticks) <= 9
    assert all(-0.01 <= scale(value) <= 100.01 for value in values)


def test_a_note_reaches_the_report_and_then_nothing_is_left_to_do(tmp_path):
    rows = [row | {"label": "yes"} for row in texts(5)]
    study = Study(tmp_path, rows, runs={"theirs": {"columns": {"label": "label"}}})
    study.snakemake()
    assert "No human labels check this coding" in words(tmp_path / "results")
    study.rubricate("note", "theirs", "Second thoughts.")
    study.snakemake()
    assert "Second thoughts." in words(tmp_path / "results")
    assert "Nothing to be done" in study.snakemake()


@pytest.mark.slow
def test_snakemakes_own_report_has_captions(built, tmp_path):
    built.study.snakemake("--report", tmp_path / "report.zip")
    with zipfile.ZipFile(tmp_path / "report.zip") as archive:
        names, page = archive.namelist(), archive.read("report/report.html").decode()
    assert any(name.endswith("tuning-topic.svg") for name in names)
    assert "One estimate under each way of coding." in page


@pytest.mark.slow
def test_in_a_browser(built):
    from playwright.sync_api import sync_playwright

    address, trouble, requests = (built.whole / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert page.inner_text("h1") == page.title() == MARKUP
        assert (
            page.locator("img, b:text('war')").count() == 0 and page.locator("script").count() == 1
        )
        assert MARKUP in page.inner_text("section:has(h2:text-is('Notes'))")

        errors = page.locator(".cases", has_text="Errors on topic")
        errors.locator("input").fill(f"plain d25 {TEXT.upper()}")
        assert errors.locator("tbody tr:visible").count() == 1
        assert MARKUP in errors.locator("tbody tr:visible").inner_text()

        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        titles = page.locator("figure:has(svg) figcaption").all_inner_texts()
        for kind in ("Distribution", "Confusion", "Accuracy and cost", "Naive", "Robustness"):
            assert any(title.startswith(kind) for title in titles)
        for chart in page.locator("svg").all():
            assert chart.bounding_box()["height"] > 40 and chart.locator("text").count() > 2
            assert chart.locator("circle, rect[rx]").count() >= 2
    assert trouble == [] and requests == [address]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.none() | st.floats(allow_nan=False, allow_infinity=False), min_size=30))
def test_a_distribution_of_numbers_counts_every_row(values):
    merged = pa.table({"size": pa.array(values, pa.float64())})
    counts = label_counts([AnswerField("size", "number")], merged)["size"]
    assert sum(rows for _, rows in counts) == len(values)
