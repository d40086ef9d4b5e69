"""`rubricate init DIR --from TABLE`."""

import pytest
import yaml
from studies import Study

from rubricate.steps.acts.proposal import propose
from rubricate.study.tables import Source

SURVEY = """Wave 2 of the panel
Income;Response ID;E-mail;Why? (open answer)
100;007;someone.with.a.long.address@example.org;Doctors cost too much
200;008;another.long.address@example.org;Our school has no teachers
300;009;a.third.long.address@example.org;Doctors cost too much
400;010;a.fourth.long.address@example.org;
"""


def init(tmp_path, content, *flags, **options):
    (tmp_path / "my table.csv").write_bytes(content)
    return Study(tmp_path).rubricate("init", "new", "--from", "my table.csv", *flags, **options)


def test_a_survey_with_repeated_and_blank_answers_runs_at_once(tmp_path):
    init(tmp_path, SURVEY.encode("utf-16"), typed="health, school\n")
    study = Study(tmp_path / "new")
    study.snakemake()
    coded = [(row["record_id"], row["label"]) for row in study.merged("full")]
    assert coded == [("007", "health"), ("008", "school"), ("009", "health"), ("010", "")]
    assert "example.org" not in str(study.merged("full"))


def test_flags_overrule_the_proposal_and_labels_stay_text(tmp_path):
    flags = ["--labels", "no; 007; a, b: c", "--id", "income", "--text", "E-mail"]
    init(tmp_path, SURVEY.encode(), *flags, "--variable", "kind")
    config, codebook = (
        yaml.safe_load((tmp_path / "new/config" / name).read_text())
        for name in ("config.yaml", "codebook.yaml")
    )
    assert config["input"]["fields_sent"] == {"e_mail": "E-mail"}
    labels = [category["label"] for category in codebook["variables"]["kind"]["categories"]]
    assert labels == ["no", "007", "a, b: c"]
    assert "No problems" in Study(tmp_path / "new").rubricate("check")


@pytest.mark.parametrize(
    ("content", "flags", "said"),
    [
        ("id,text\n1,café\n".encode("cp1252"), [], "csv_encoding"),
        (b"id,text\n1,a\n", ["--text", "txt"], 'Did you mean "text"'),
        (b"id,text\n1,a\n", ["--labels", "one"], "at least two"),
    ],
)
def test_a_refusal_leaves_nothing_behind(tmp_path, content, flags, said):
    assert said in init(tmp_path, content, *flags, status=1)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("content", "ids", "text"),
    [
        ("text\nOne thing\nAnother\n", None, "text"),
        ("user_id,tweetId,full_text\n1,8,Good day\n1,9,Bad day\n", "tweetId", "full_text"),
        ("party,age,speech\nA,31,We must act\nA,32,We must not\n", None, "speech"),
        ("doc,url,正文\na,https://example.org/one,今天天气很好啊\nb,,明天下雨\n", "doc", "正文"),
    ],
)
def test_proposals(tmp_path, content, ids, text):
    (tmp_path / "table.csv").write_text(content, "utf-8")
    proposal = propose(Source(tmp_path / "table.csv"))
    assert (proposal.id_column, proposal.text_column) == (ids, text)
