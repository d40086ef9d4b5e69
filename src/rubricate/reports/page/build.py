"""`results/report.html` and `results/paper/`."""

import re
import shutil
from pathlib import Path

import vl_convert

from rubricate import __version__
from rubricate.files import write_json, write_text
from rubricate.reports.page import accuracy, coding, methods, summary
from rubricate.reports.page.blocks import Code, Figure, Paragraph, Section, Table, walk
from rubricate.reports.page.estimates import estimates
from rubricate.reports.page.findings import Findings
from rubricate.reports.page.markup import latex_table, latex_text, markdown
from rubricate.reports.page.web import Page, html
from rubricate.study.model import Study

REPORT, PAPER = "report.html", "paper"
CONTENTS = ".contents.json"
"""Each table and figure of the paper: its file, its title and the table that it shows."""
SECTIONS = {
    "Labels": coding.labels,
    "Failures": coding.failures,
    "Holdout": accuracy.holdout,
    "Estimates": estimates,
    "Tuning": accuracy.tuning,
    "Human coders": accuracy.coders,
    "Comparisons": coding.comparisons,
    "Prompts": coding.prompts,
    "Notes": coding.notes,
}


def write_report(study: Study) -> None:
    found, project = Findings(study), study.config.project
    sections = [Section(title, [*blocks(found)]) for title, blocks in SECTIONS.items()]
    sections = [section for section in sections if section.blocks]
    text, checklists = methods.paragraph(found), methods.checklists(found)
    _write_paper(study.results / PAPER, sections, Paragraph(text), checklists)
    where = ["This text, the tables and the figures are also in ", Code(f"results/{PAPER}/"), "."]
    folded = [Section(table.title, [table], True) for table in checklists]
    page = Page(
        project.name or "Coding report",
        project.description,
        [*summary.headlines(found)],
        [*summary.attention(found)],
        [*sections, Section("Methods", [Paragraph(text), *folded, Paragraph(where)])],
        f"Made with rubricate {__version__}."
        + ("" if found.shows_texts else " The coded texts are withheld."),
    )
    write_text(study.results / REPORT, html(page))


def _write_paper(
    folder: Path, sections: list[Section], paragraph: Paragraph, checklists: list[Table]
) -> None:
    for part in ("tables", "figures"):
        shutil.rmtree(folder / part, ignore_errors=True)
        (folder / part).mkdir(parents=True)
    write_text(folder / "methods.md", markdown([paragraph]))
    write_text(folder / "methods.tex", latex_text(paragraph.text) + "\n")
    write_text(folder / "checklist.md", markdown(checklists))
    contents: dict[str, list[str]] = {}
    for block in walk(sections):
        if not (isinstance(block, Table | Figure) and block.name):
            continue
        # Plain names, which LaTeX can include and no file system takes for one another.
        stem = re.sub(r"[^a-z0-9_]+", "-", block.name.lower())[:100].strip("-")
        stem = f"{'tables' if isinstance(block, Table) else 'figures'}/{stem}"
        stem += f"-{len(contents)}" * (stem in contents)
        contents[stem] = [block.title, block.source]
        if isinstance(block, Table):
            write_text(folder / f"{stem}.md", markdown([block]))
            write_text(folder / f"{stem}.tex", latex_table(block, Path(stem).name))
        else:
            write_text(folder / f"{stem}.svg", block.svg)
            (folder / f"{stem}.pdf").write_bytes(vl_convert.svg_to_pdf(block.svg))
    write_json(folder / CONTENTS, contents)
