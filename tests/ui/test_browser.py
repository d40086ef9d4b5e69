"""The app in Chromium. Each page is left as a screenshot in the test's temporary folder."""

import csv
import shutil
from pathlib import Path

import pytest
from apps import App
from playwright.sync_api import expect, sync_playwright
from standin import StandIn
from studies import Study, provider, texts

pytestmark = pytest.mark.slow

BILLS = Path(__file__).parents[2] / "config/data/us-bills.csv"
TOPICS = ["health", "education", "taxation"]
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
PATIENCE = 240_000


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))
        expect.set_options(timeout=30_000)
        yield page
        assert not faults
        assert not page.context.cookies()
        browser.close()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def begin_coding(page, name, size):
    go(page, "Code")
    page.get_by_label("Your name").fill(name)
    page.get_by_label("How many random rows").fill(str(size))
    page.get_by_role("button", name="Start coding").click()


def text_number(page, number):
    expect(page.locator("#place")).to_contain_text(f"Text {number} of")
    return page.locator("#text").inner_text()


def test_from_an_uploaded_table_to_the_report(tmp_path, page):
    with BILLS.open(encoding="utf-8", newline="") as file:
        bills = [row for row in csv.DictReader(file) if row["topic"] in TOPICS][:120]
    topic_of = {row["title"]: row["topic"] for row in bills}
    with (tmp_path / "my bills.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(
            file, ["id", "party", "title"], delimiter=";", extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(bills)
    study = Study(tmp_path / "bills")
    study.folder.mkdir()

    def shoot(name):
        page.screenshot(path=tmp_path / f"{name}.png")

    with App(study) as app:
        page.goto(app.address)
        page.locator("#table").set_input_files(tmp_path / "my bills.csv")
        expect(page.get_by_role("checkbox", name="title")).to_be_checked()
        expect(page.get_by_label("Column of ids")).to_have_value("id")
        page.get_by_label("What you want to code").fill("topic")
        page.get_by_label("Its labels").fill("\n".join(TOPICS))
        shoot("start")
        page.get_by_role("button", name="Make the study").click()

        page.get_by_label("Definition").first.fill("Medicine: care, drugs and insurance")
        expect(page.locator("#preview")).to_contain_text("health: Medicine: care, drugs")
        page.get_by_label("Label", exact=True).nth(1).fill("Health")
        expect(page.locator(".variable .problem")).to_contain_text("stands twice")
        shoot("codebook")
        page.get_by_label("Label", exact=True).nth(1).fill("education")
        page.get_by_role("tab", name="Table").click()
        page.get_by_role("group", name="copy to the results").get_by_label("party").check()
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#saved")).to_have_text("Saved")
        shoot("table")
        assert "# Say when each label" in (study.folder / "config/codebook.yaml").read_text()

        begin_coding(page, "first", 40)
        first = text_number(page, 1)
        page.keyboard.press("ArrowRight")
        text_number(page, 2)
        page.keyboard.press("ArrowLeft")
        assert text_number(page, 1) == first
        page.keyboard.press("n")
        page.keyboard.type("3 readings")
        page.keyboard.press("Enter")
        expect(page.locator("#note")).not_to_be_focused()
        shoot("code")
        for number in range(1, 41):
            page.keyboard.press(str(TOPICS.index(topic_of[text_number(page, number)]) + 1))
        expect(page.locator("#end")).to_contain_text("All done")

        begin_coding(page, "second", 1)
        right = TOPICS.index(topic_of[text_number(page, 1)])
        expect(page.locator("[aria-pressed=true]")).to_have_count(0)
        page.keyboard.press(str((right + 1) % 3 + 1))
        expect(page.locator("#end")).to_contain_text("All done")
        go(page, "Adjudicate")
        assert text_number(page, 1) == first
        expect(page.locator("#notes")).to_have_text("Note from first: 3 readings")
        shoot("adjudicate")
        page.keyboard.press(str(right + 1))
        expect(page.locator("#end")).to_contain_text("All done")

        go(page, "Model errors")
        page.get_by_role("button", name="Score the model").click()
        expect(page.locator("#state")).to_contain_text("has finished", timeout=PATIENCE)
        expect(page.locator("#status .good")).to_have_count(3)
        shoot("run")
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Open the report").click()
        report = opened.value
        expect(report.locator("body")).to_contain_text("topic")
        seen = report.evaluate("[location.href, document.referrer, origin, !!opener]")
        assert app.token not in str(seen) and seen[2:] == ["null", False]
        report.screenshot(path=tmp_path / "report.png")

        go(page, "Model errors")
        expect(page.locator("#scores")).to_contain_text("24")
        page.locator(".confusion a").first.click()
        expect(page.locator("#misses h2")).to_contain_text("taken for")
        shoot("errors")
        link = page.get_by_title("Improve this definition").first
        label = link.inner_text().split()[0]
        link.click()
        expect(page.locator(f"[data-label={label}] textarea").first).to_be_focused()

    title_of = {row["id"]: row["title"] for row in bills}
    gold = study.table("gold/splits.csv")
    assert len(gold) == 40
    assert all(row["topic"] == topic_of[title_of[row["record_id"]]] for row in gold)
    assert study.table("tuning/topic/table.csv")[0]["n"] == "24"
    assert study.merged("full")[0]["party"] == bills[0]["party"]


def test_prompts_approval_and_every_type_of_variable(tmp_path, page):
    variables = {
        "themes": {"type": "multi", "categories": ["a, b", MARKUP]},
        "urgent": {"type": "boolean"},
        "count": {"type": "integer", "min": 0, "max": 9},
    }
    rows = [row | {"text": MARKUP + row["text"]} for row in texts(12)]
    with StandIn() as server:
        study = Study(tmp_path / "study", rows, providers={"full": provider(server, "openai")})
        study.write("codebook.yaml", {"variables": variables})
        with App(study) as app:
            page.goto(app.address)
            page.get_by_role("tab", name="Prompts").click()
            page.get_by_role("button", name="Edit their wording").click()
            page.get_by_label("user.txt").fill("${codebook} ${field_txt}")
            expect(page.locator("#fields .problem")).to_contain_text("not a placeholder")
            page.get_by_label("user.txt").fill("${codebook}\nRow: ${field_text}")
            page.get_by_label("Next row").click()
            expect(page.locator("#preview")).to_contain_text(f"Row: {rows[1]['text']}")
            page.screenshot(path=tmp_path / "prompts.png")
            page.get_by_role("tab", name="Model").click()
            page.get_by_label("budget").fill("5")
            page.get_by_role("button", name="Save").click()
            expect(page.locator("#saved")).to_have_text("Saved")
            page.screenshot(path=tmp_path / "model.png")

            go(page, "Run")
            page.locator("[name=runs]").check()
            page.get_by_role("button", name="Show the terms").click()
            expect(page.locator("#terms")).to_contain_text("budget of $5.00")
            page.screenshot(path=tmp_path / "approve.png")
            page.get_by_role("button", name="Approve").click()
            expect(page.locator("#review .good")).to_have_text("approved")
            page.get_by_role("button", name="Start the workflow").click()
            expect(page.locator("#status")).to_contain_text("12 of 12", timeout=PATIENCE)
            expect(page.locator("#state")).to_contain_text("has finished", timeout=PATIENCE)
            assert len(server.bill) == 12 and all("\nRow: <img" in c.user for c in server.bill)

            begin_coding(page, "first", 2)
            assert text_number(page, 1).startswith(MARKUP)
            assert page.locator("main img, main b").count() == 0
            for presses, key in enumerate("12", 1):
                page.keyboard.press(key)
                expect(page.locator("[aria-pressed=true]")).to_have_count(presses)
            page.keyboard.press("Enter")
            expect(page.locator(".active")).to_contain_text("urgent")
            page.keyboard.press("2")
            expect(page.get_by_label("count")).to_be_focused()
            page.keyboard.type("12\n")
            expect(page.locator("#problems")).to_contain_text("maximum 9")
            page.screenshot(path=tmp_path / "types.png")
            page.get_by_label("count").fill("7")
            page.keyboard.press("Enter")
            text_number(page, 2)
            page.reload()
            text_number(page, 2)
            answers = {"themes": ["a, b", MARKUP], "urgent": "false", "count": "7"}
            assert app.queue("first")[0]["answers"] == answers
