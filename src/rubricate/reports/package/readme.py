"""The package's README, in the order of the Social Science Data Editors' template."""

import io
import platform
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import vl_convert
from pypdf import PdfWriter

from rubricate import __version__
from rubricate.errors import dollars
from rubricate.files import read_json, write_text
from rubricate.reports.package.deposited import Rebuilt
from rubricate.reports.package.folder import write_yaml
from rubricate.reports.package.textless import SHOWN, SPLIT, STAND_IN
from rubricate.reports.package.verify import packaged_files
from rubricate.reports.page import methods
from rubricate.reports.page.blocks import (
    Blank,
    Block,
    Code,
    Paragraph,
    Section,
    Table,
    Text,
    Verbatim,
    counted,
    joined,
)
from rubricate.reports.page.build import CONTENTS, PAPER
from rubricate.reports.page.canvas import Canvas
from rubricate.reports.page.findings import Findings
from rubricate.reports.page.markup import markdown
from rubricate.study.labels import spelling
from rubricate.study.text import read_text

PARTS = {
    "reproduce.sh": "The main script: installs, checks, rebuilds and compares.",
    "Snakefile": "Includes the workflow.",
    "profiles/": "Snakemake's default flags.",
    "config/": "The study: config.yaml, codebooks and data.",
    "prompts/": "Each protocol's prompts and schema.",
    "store/": "Records in JSON Lines: replies as received, protocols, splits, samples and looks.",
    "deposited/": "The authors' tables, figures and report, and the GUIDE-LLM checklist in paper/.",
    "software/": "rubricate (MIT licence), with its rules in workflow/ and its code in src/.",
    "requirements.txt": "The version of every Python package.",
    "CITATION.cff": "How to cite this package.",
}
RULES = {
    "runs": "validate and merge, or ingest",
    "gold": "gold",
    "tuning": "tune",
    "validation": "holdout",
    "comparisons": "compare",
    "estimates": "estimate",
}
PAGE_LINES, PAGE_COLUMNS = 56, 100


def _title(found: Findings) -> str:
    return "Replication package" + f": {found.config.project.name}" * bool(
        found.config.project.name
    )


def _section(title: str, *texts: Text | Block) -> Section:
    return Section(title, [Paragraph(t) if isinstance(t, str | list) else t for t in texts if t])


def write_readme(
    found: Findings, package: Path, columns: dict[str, list[str]], rebuilt: Rebuilt
) -> None:
    source = "the model's stored replies" if found.shows_texts else "the deposited labels"
    overview = (
        f"One command rebuilds {counted(len(rebuilt), 'table')} from {source}, and compares them "
        "with the deposited ones. It needs no API key and no model."
    )
    parts = [[Code(name), text] for name, text in PARTS.items() if (package / name).exists()]
    parts.append([Code("SHA256SUMS"), "The name and checksum of every other file."])
    sections = [
        _section("Overview", found.config.project.description, overview, methods.paragraph(found)),
        _provenance(found),
        _section("Dataset list", *_datasets(found, columns)),
        _requirements(found, package),
        _section("Description of programs/code", Table("", ["Path", "Holds"], parts)),
        _instructions(found),
        _section("List of tables and programs", *_outputs(found, package, rebuilt)),
        _section(
            "References",
            Blank("the paper, and a citation for each data source"),
            f"rubricate {__version__}. A Snakemake workflow that codes the rows of a table with "
            "language models.",
        ),
    ]
    write_text(package / "README.md", markdown([Section(_title(found), [*sections])]))


def _provenance(found: Findings) -> Section:
    licence = found.config.sharing.license or Blank("the licence of the data")
    availability: Text = "All data that the results rest on are included."
    if not found.shows_texts:
        availability = [
            "The coded texts, and the model's replies, which may quote them, are withheld. The "
            "scores and estimates reproduce without them; the coding itself does not. ",
            Blank("how to apply for the texts, and how long they are kept"),
        ]
    return _section(
        "Data Availability and Provenance Statements",
        _section(
            "Statement about Rights",
            Blank("certify your right to use the data, and your right to redistribute them"),
        ),
        _section("License for Data", licence),
        _section("Summary of Availability", availability),
        _section(
            "Details on each Data Source",
            Blank("the origin of the texts and of the human labels, and how to obtain them"),
        ),
    )


def _datasets(found: Findings, columns: dict[str, list[str]]) -> Iterator[Text | Block]:
    rows = [[Code(f"config/{name}"), ", ".join(own)] for name, own in columns.items()]
    yield Table("", ["File", "Columns"], rows, "Columns that the study does not use are left out.")
    if not found.shows_texts:
        yield (
            f"{STAND_IN} is empty where a row had no text. {SPLIT} is a gold row's split; {SHOWN} "
            "marks a tuning row that no protocol is scored on. status is ok, or why a row has no "
            "label."
        )
    variables = [
        [name, field.level, ", ".join(map(spelling, field.labels))]
        for name, field in found.study.fields.items()
    ]
    yield Table("Coded variables", ["Variable", "Type", "Values"], variables)
    yield Blank("the meaning of the other columns")


def _requirements(found: Findings, package: Path) -> Section:
    megabytes = sum(path.stat().st_size for path in packaged_files(package)) / 1e6
    return _section(
        "Computational requirements",
        _section(
            "Software Requirements",
            [
                f"A POSIX shell and Python {platform.python_version()}. The package was made on "
                f"{platform.system()} ({platform.machine()}). ",
                *(
                    Code("reproduce.sh"),
                    " installs the versions in ",
                    Code("requirements.txt"),
                    ".",
                ),
            ],
        ),
        _section(
            "Controlled Randomness",
            [
                f"The study's seed is {found.config.evaluation.random_seed}, and any other is in ",
                Code("config/config.yaml"),
                ". The gold splits and the model's answers are deposited, and are not drawn again.",
            ],
        ),
        _section(
            "Memory, Runtime, Storage Requirements",
            [
                f"The package takes {megabytes:,.0f} MB, and the software about 1 GB once "
                "installed. No GPU is needed. ",
                Blank("how long reproduce.sh took, and on which machine"),
            ],
        ),
    )


def _instructions(found: Findings) -> Section:
    again = ""
    if found.shows_texts and found.main and "actual_usage_cost_usd" in found.main.summary:
        cost = dollars(found.main.summary["actual_usage_cost_usd"])
        again = (
            "Asking the model again is a separate step, which needs access to it. In a copy of "
            "this folder, give a run another draw in config/config.yaml, then run rubricate "
            f'approve and snakemake. The run "{found.main.name}" cost {cost}.'
        )
    return _section(
        "Instructions to Replicators",
        Verbatim("", "sh reproduce.sh"),
        [
            "The script installs the software if need be, which is its only use of the network. It "
            "checks every file, rebuilds the results in ",
            Code("rebuilt/results/"),
            ", and names any table that differs from its copy in ",
            Code("deposited/"),
            ". It ends with status 0 only if none does.",
        ],
        [Code("rubricate verify"), " names any changed, missing or added file, and runs no code."],
        again,
    )


def _outputs(found: Findings, package: Path, rebuilt: Rebuilt) -> Iterator[Block]:
    folder, rows = package / "deposited", []
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.csv")):
        check = "no" if name not in rebuilt else "scores" if rebuilt[name] else "byte for byte"
        rows.append([Code(name), RULES[name.partition("/")[0]], check])
    note = "Paths are under deposited/. The rules are in software/workflow/rules/."
    if not found.shows_texts:
        note += " deposited/rebuilt.json lists the compared columns; costs are not among them."
    yield Table("Tables", ["File", "Rule", "Rebuilt"], rows, note)
    exhibits = [
        [Code(f"{PAPER}/{stem}"), title, source, Blank("number")]
        for stem, (title, source) in read_json(found.study.results / PAPER / CONTENTS).items()
    ]
    title = "Formatted tables and figures, from the rule report"
    yield Table(title, ["File", "Shows", "From", "In the paper"], exhibits)


def write_citation(found: Findings, package: Path) -> None:
    sharing = found.config.sharing
    authors = [
        {"family-names": family.strip(), "given-names": given.strip()}
        if given
        else {"name": family}
        for family, _, given in (author.partition(",") for author in sharing.authors)
    ]
    days = [day for one in found.finished.values() for day in one.days]
    models = joined(dict.fromkeys(map(found.model_of, found.all_runs)))
    optional = {
        "license": sharing.license,
        "doi" if sharing.url.startswith("10.") else "url": sharing.url,
        "version": max(days, default=""),
    }
    citation = {
        "cff-version": "1.2.0",
        "message": "If you use this package, please cite it and the paper.",
        "type": "dataset",
        "title": _title(found),
        "abstract": f"{found.config.project.description} Coded with {models}.".strip(),
        "authors": authors or [{"name": "[AUTHOR: set sharing.authors in the config]"}],
    }
    write_yaml(package / "CITATION.cff", citation | {k: v for k, v in optional.items() if v})


def write_pdf(package: Path) -> None:
    """The README's text as it stands, for journals that ask for a PDF."""
    text = re.sub(
        r"\\(\W|_)|\*\*|`+(?:text$)?", r"\1", read_text(package / "README.md"), flags=re.M
    )
    lines = [
        wrapped
        for line in text.splitlines()
        if not line.startswith("| :---")
        for wrapped in textwrap.wrap(line, PAGE_COLUMNS) or [""]
    ]
    writer = PdfWriter()
    for start in range(0, len(lines), PAGE_LINES):
        canvas = Canvas()
        for at, line in enumerate(lines[start : start + PAGE_LINES]):
            weight = "bold" if line.startswith("#") else "normal"
            canvas.text(56, 56 + 13 * at, line.lstrip("# "), font_weight=weight, font_size="9.5")
        writer.append(io.BytesIO(vl_convert.svg_to_pdf(canvas.svg(842, 595))))
    writer.write(package / "README.pdf")
