import shutil
from types import SimpleNamespace

import pytest
from planted import LEAKS, MARKUP, TEXT, make_study
from standin import StandIn


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """One study, with a copy of its results before approval, when finished, and without texts."""
    folder = tmp_path_factory.mktemp("published")

    def kept(name):
        return shutil.copytree(study.folder / "results", folder / name)

    def package():
        with (study.folder / "config/config.yaml").open("a") as config:
            config.write(f"# {LEAKS['comment']}\n")
        return study.snakemake("replication")

    with StandIn() as server:
        study = make_study(folder, server)
        study.snakemake(status=3)
        unapproved = kept("unapproved")
        study.rubricate("approve", "--yes")
        note = f"{MARKUP} on the {TEXT}, with {LEAKS['key']} in {folder / 'home/notes'}"
        study.rubricate("note", "full", note)
        (study.folder / "served.txt").write_text("v2")
        runs = {name: run for name, run in study.config["runs"].items() if name != "old"}
        recheck = {"protocol": "plain", "sample_size": 40, "draw": 1}
        study.configure(
            runs=runs | {"recheck": recheck}, comparisons={"drift": ["full", "recheck"]}
        )
        output = package()
    whole = kept("whole")
    study.configure(sharing={"texts": False, "authors": ["Family, Given"]})
    study.snakemake()
    assert not (study.folder / "results/replication").exists(), "It still has the texts."
    package()
    return SimpleNamespace(
        study=study,
        home=folder / "home",
        output=output,
        unapproved=unapproved,
        whole=whole,
        textless=kept("textless"),
    )
