"""No stored answer is bought again."""

import os
import random
import shutil
import signal
import time
from collections import Counter

import pytest
from studies import KEY, Study, finish, kill, provider, texts, wait_until

HOOKS = ("onstart", "onsuccess", "onerror")


def test_rebuilding_rearranging_and_editing_ask_only_for_what_is_new(tmp_path, server):
    rows = [row | {"town": "Aix"} for row in texts(40)]
    study = Study(
        tmp_path / "my study",
        rows,
        input={"columns_preserved": ["town"]},
        providers={"own": provider(server)},
        runs={"pilot": {"sample_size": 10}, "full": {}},
    )
    study.snakemake()
    assert len(server.bill) == len({call.user for call in server.bill}) == 40
    assert sum(study.summary(run)["answers_from_store"] for run in ("pilot", "full")) == 10
    assert not any("Aix" in str(call.body) or "d1" in call.user for call in server.bill)
    assert "Nothing to be done" in study.snakemake()
    tables, labels = study.csv_bytes(), {r["record_id"]: r["label"] for r in study.merged("full")}
    pilot = set(study.statuses("pilot"))

    study.delete_results()
    study = _moved(study, tmp_path / "elsewhere")
    study.snakemake("--forceall", "--config", "offline=true")
    assert study.csv_bytes() == tables

    random.Random(1).shuffle(rows)
    rows = [row | {"town": "Bern"} for row in rows + texts(10, start=40)]
    study.write_rows(rows)
    study.configure(runs={"renamed": {}, "pilot": {"sample_size": 10}})
    study.snakemake()
    merged = study.merged("renamed")
    assert len(server.bill) == 50
    assert [row["record_id"] for row in merged] == [row["id"] for row in rows]
    assert labels.items() <= {row["record_id"]: row["label"] for row in merged}.items()
    assert set(study.statuses("pilot")) <= pilot | {f"d{n}" for n in range(40, 50)}


def _moved(study, folder):
    study.folder = shutil.move(study.folder, folder)
    return study


def test_a_changed_option_or_draw_asks_again_and_changing_back_is_free(tmp_path, server):
    study = Study(tmp_path, texts(5), providers={"own": provider(server)})
    study.snakemake()
    first = study.csv_bytes()
    study.configure(providers={"own": provider(server, options={"temperature": 1})})
    study.snakemake()
    assert [call.body.get("temperature") for call in server.bill] == [None] * 5 + [1] * 5
    study.configure(providers={"own": provider(server)}, runs={"own": {}, "again": {"draw": 1}})
    study.snakemake()
    assert len(server.bill) == 15
    assert first.items() <= study.csv_bytes().items()


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_hard_kills_repeat_only_the_calls_in_flight(tmp_path, server, seed):
    rng, in_flight = random.Random(seed), 4
    server.latency = 0.01
    study = Study(tmp_path, texts(300), providers={"own": provider(server, max_concurrency=4)})
    for billed in sorted(rng.sample(range(1, 300), 2)):
        process = study.start()
        wait_until(lambda billed=billed: len(server.bill) >= billed)
        kill(process)
    for seconds in (rng.uniform(0.5, 3), rng.uniform(2, 5)):
        process = study.start()
        time.sleep(seconds)
        kill(process)
    study.snakemake()
    assert Counter(study.statuses("own").values()) == {"ok": 300}
    assert len(server.bill) <= 300 + 4 * in_flight


def test_ctrl_c_keeps_what_has_arrived_and_a_second_command_is_refused(tmp_path, server):
    server.latency = 0.3
    study = Study(tmp_path, texts(400), providers={"own": provider(server, max_concurrency=4)})
    process = study.start()
    wait_until(lambda: len(server.bill) >= 8)
    assert "Another snakemake" in study.snakemake(status=1)
    assert 0 < study.status("own")["done"] < 400
    os.killpg(process.pid, signal.SIGINT)
    assert finish(process, status=None, seconds=30).status != 0
    assert len(server.bill) < 400 and not study.is_merged("own")
    server.latency = 0
    study.snakemake()
    assert len(server.bill) == 400


def test_vanished_replies_are_not_bought_again_unasked(tmp_path, server):
    study = Study(tmp_path, texts(6), providers={"own": provider(server)})
    study.snakemake()
    [file] = (tmp_path / "store/answers").glob("*/*.jsonl")
    lines = file.read_bytes().splitlines(keepends=True)
    lines[2] = lines[2].replace(b"assistant", b"assistent")
    file.write_bytes(b"".join(lines))
    study.delete_results()
    assert f"{file.name}, line 3" in study.snakemake(status=3)
    assert len(server.bill) == 6
    study.rubricate("retry", "own")
    study.snakemake()
    assert len(server.bill) == 7


def test_no_key_or_password_is_written_or_shown(tmp_path, server):
    server.key = "another"
    address = server.url.replace("//", "//user:hunter2secret@")
    providers = {
        "keyed": provider(server, api_key_env_var="OPENAI_API_KEY"),
        "login": provider(server, base_url=address, model="other"),
    }
    study = Study(tmp_path, texts(3), providers=providers)
    said = study.snakemake(status=3) + study.rubricate("status") + study.rubricate("check")
    assert "401" in said
    server.key = None
    said += study.snakemake()
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "config.yaml"]
    for content in [said.encode(), *(path.read_bytes() for path in files)]:
        assert KEY.encode() not in content and b"hunter2secret" not in content


def test_a_new_study_builds_any_files_that_are_named_together(tmp_path, server):
    runs = {name: {"sample_size": 2} for name in "ab"}
    sections = {"runs": runs, "comparisons": {"both": ["a", "b"]}}
    study = Study(tmp_path, texts(3), providers={"own": provider(server)}, **sections)
    named = ["runs/a/REVIEW.md", "runs/b/REVIEW.md", "comparisons/both/comparison.json"]
    named += ["runs/a/provisional.csv", "replication/SHA256SUMS"]
    study.snakemake(*(f"results/{name}" for name in named))
    assert [name for name in named if not (tmp_path / "results" / name).exists()] == []
    assert len(server.bill) == 2


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_ending_snakemake_alone_ends_its_calls_and_loses_none(tmp_path, server, ending):
    server.latency = 0.2
    study = Study(tmp_path, texts(400), providers={"own": provider(server, max_concurrency=4)})
    with (tmp_path / "Snakefile").open("a") as snakefile:
        snakefile.writelines(f'\n{hook}:\n    print("own {hook}")\n' for hook in HOOKS)
    process = study.start()
    wait_until(lambda: len(server.bill) >= 8)
    process.send_signal(ending)
    ended = finish(process, status=None, seconds=60)  # The step has the same pipe.
    assert len(server.bill) < 200
    assert ending == signal.SIGKILL or (ended.status == 3 and "was interrupted" in ended.output)
    server.latency = 0
    output = study.snakemake()
    assert all(part in output for part in ("own onstart", "own onsuccess", "400 ok"))
    assert len(server.bill) == 400


def test_a_run_under_nohup_outlives_its_terminal(tmp_path, server):
    server.latency = 0.05
    study = Study(tmp_path, texts(100), providers={"own": provider(server, max_concurrency=4)})
    process = study.start(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    wait_until(lambda: len(server.bill) >= 8)
    os.killpg(process.pid, signal.SIGHUP)
    assert "100 ok" in finish(process).output
