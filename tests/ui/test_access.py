"""Who gets in, and what the app will touch."""

import html
import re
import stat
import sys

import psutil
import pytest
from apps import App
from studies import Study, texts, wait_until

PAGES = ["/setup", "/run", "/code", "/adjudicate", "/errors", "/static/app.js"]
CONFIG = "config/config.yaml"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    (folder / "private.txt").write_text("text\nnot of this study\n")
    study = Study(folder / "study", texts(5), providers={"local": {}})
    (study.folder / "config/link.csv").symlink_to(folder / "private.txt")
    (study.folder / "results").mkdir()
    (study.folder / "results/report.html").write_text("<p>The report")
    return study


@pytest.fixture(scope="module")
def app(study):
    with App(study) as running:
        yield running


def test_it_listens_on_loopback_alone(app):
    sockets = psutil.Process(app.process.pid).net_connections()
    assert [one.laddr.ip for one in sockets if one.status == "LISTEN"] == ["127.0.0.1"]


@pytest.mark.parametrize("path", PAGES)
def test_each_page_needs_the_token_and_sets_no_cookie(app, path):
    response = app.request(path)
    assert response.status_code == 200 and "set-cookie" not in response.headers
    assert app.client.get(path).status_code == 403
    assert app.request(path, token=app.token[:-1] + "é").status_code == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "example.org"}, 403),
        ({"Host": "localhost.example.org"}, 403),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        # The near end of a tunnel.
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
    ],
)
def test_other_hosts_and_origins(app, headers, status):
    assert app.request("/run/stop", {}, headers).status_code == status


def test_a_coders_link_opens_coding_alone(app):
    link = html.unescape(re.search(r'id="for-coders" href="(.*?)"', app.page("/code"))[1])
    token = link.partition("token=")[2]
    assert app.token not in app.page("/code", token=token, coder="a", set="random")
    assert app.ask("/code/text", token=token, id="d1")["cells"] == [["text", "Text number 1."]]
    for path in ("/", "/setup", "/errors", "/adjudicate/queue", "/run/workflow", "/report.html"):
        assert app.request(path, token=token).status_code == 403


def test_the_report_has_an_address_that_opens_nothing_else(app):
    link = app.ask("/run/workflow")["report"]
    report = app.client.get(link)
    assert report.text == "<p>The report" and app.token not in link
    assert re.match("sandbox (?!.*allow-same-origin)", report.headers["content-security-policy"])
    assert app.client.get(link.replace("/report.html", "/code")).status_code == 403


@pytest.mark.parametrize("path", ["../../private.txt", "link.csv"])
@pytest.mark.parametrize("at", [["input", "path"], ["prompt", "system_file"], ["codebook"]])
def test_an_edit_cannot_name_a_file_outside(app, at, path):
    form = {"edits": [{"file": CONFIG, "at": at, "value": path}]}
    checked = str(app.ask("/setup/check", form))
    assert "outside the study" in checked and "not of this study" not in checked
    assert "outside the study" in app.refusal("/setup/fields", form | {"act": "save"})


@pytest.mark.parametrize("name", ["../private.txt", "Snakefile", "config/rows.csv"])
def test_only_config_codebooks_and_prompts_are_written(app, study, name):
    before = (study.folder / name).read_bytes()
    app.refusal("/setup/fields", {"edits": [{"file": name, "at": [], "value": ""}], "act": "save"})
    app.ask("/setup/fields", {"files": {name: {"text": "", "version": ""}}, "act": "save"})
    assert (study.folder / name).read_bytes() == before


@pytest.mark.parametrize("name", ["../up.csv", "..\\up.csv", ".hidden.csv", "coder.py", ""])
def test_an_upload_is_a_table_with_a_plain_name(app, name):
    app.refusal("/start/upload", content=b"text\na\n", name=name)


def test_a_taken_port_is_explained(app, study):
    assert "--port" in study.rubricate("ui", "--no-browser", "--port", app.port, status=1)


def test_the_browser_gets_the_token_from_a_private_file(tmp_path):
    study, noted = Study(tmp_path), tmp_path / "arguments"
    script = tmp_path / "browser.py"
    script.write_text(f"import sys; open({str(noted)!r}, 'w').write(sys.argv[1])")
    study.environment["BROWSER"] = f"{sys.executable} {script} %s"
    with App(study, "--port", "0") as app:
        wait_until(lambda: noted.exists() and noted.read_text())
        [doorway] = tmp_path.glob(".rubricate/*.html")
        assert noted.read_text() == doorway.as_uri() and app.address in doorway.read_text()
        assert stat.S_IMODE(doorway.stat().st_mode) == 0o600
    assert not doorway.exists()
