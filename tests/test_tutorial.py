"""The tutorial's blocks, run in order as a reader would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from studies import Study

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_tutorial_ends_in_a_verified_package(tmp_path):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    page, study = (ROOT / "docs/tutorial.md").read_text("utf-8"), tmp_path / "bills"
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, block in re.findall(r"```(sh|yaml)\n(.*?)```", page, re.DOTALL):
        if language == "sh":
            folder = study if study.exists() else tmp_path
            subprocess.run(["bash", "-ec", block], cwd=folder, env=environment, check=True)
        else:
            config = study / "config/config.yaml"
            text = config.read_text("utf-8")
            kept = text[: text.index("\nproviders:") + 1] if block.startswith("providers") else text
            config.write_text(kept + block, "utf-8")
    shares = Study(study).table("estimates/topics.csv")
    education = {row["party"]: row for row in shares if row["category"] == "education"}
    # The shares among the human labels of all 2,500 bills.
    for party, share in {"Democrat": 0.127, "Republican": 0.046}.items():
        assert float(education[party]["ci_lo"]) < share < float(education[party]["ci_hi"])
    assert (study / "results/replication/reproduce.sh").exists()


def test_links_in_the_manual_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("config/**/*.md")]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert not broken


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
