"""The shipped profile on a real SLURM. Start one with `scripts/one_node_slurm.sh start`."""

import csv
import os
import re
import shlex
import subprocess
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

import pytest
from standin.llama import llama_files, require
from studies import Study, finish, kill, provider, texts, wait_until

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
# These jobs take seconds.
SLURM = shlex.split(
    "--profile profiles/slurm "
    "--slurm-init-seconds-before-status-checks 1 --seconds-between-status-checks 1"
)


@pytest.fixture(autouse=True)
def own_cluster():
    config = Path("/etc/slurm/slurm.conf")
    is_ours = config.exists() and b"one_node_slurm.sh" in config.read_bytes()
    require(is_ours, "Run scripts/one_node_slurm.sh start.")
    require(find_spec("snakemake_executor_plugin_slurm"), "Install rubricate[slurm].")


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def jobs(study):
    """What SLURM knows of the study's jobs, oldest first."""
    lines = slurm("scontrol", "--oneliner", "show", "job").splitlines()
    found = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines]
    # An earlier test may have had a folder of this name.
    made = datetime.fromtimestamp((study.folder / "Snakefile").stat().st_mtime).isoformat()
    own = [j for j in found if j.get("WorkDir") == str(study.folder) and j["SubmitTime"] > made]
    return sorted(own, key=lambda job: int(job["JobId"]))


def working_folders():
    return {Path(os.path.realpath(link)) for link in Path("/proc").glob("[0-9]*/cwd")}


def replies(study):
    files = (study.folder / "store/answers").glob("*/*.jsonl")
    return [path.read_bytes().count(b'"choices"') for path in files]


def test_shards_with_llama_cpp_survive_a_cancelled_job(tmp_path):
    _, model = llama_files()
    with (ROOT / "config/data/us-bills.csv").open(encoding="utf-8") as file:
        bills = list(csv.DictReader(file))[:24]
    rows = [{"id": bill["id"], "text": bill["title"]} for bill in bills]
    llama = {
        "kind": "openai_compatible",
        "model": str(model),
        "serve": 'llama-server -m "${model}" --host 127.0.0.1 --port ${port} -c 2048 -np 1 -t 1',
        # One slot without a prompt cache gives the same reply in any order.
        "options": {"temperature": 0, "cache_prompt": False},
        "max_concurrency": 1,
        "resources": {"gpu": 1, "cpus_per_task": 1},
    }
    topics = {"topic": {"categories": ["health", "education", "defense", "environment"]}}
    local = Study(tmp_path / "local", rows, providers={"llama": llama}, runs={"full": {}})
    study = Study(tmp_path / "slurm", rows, providers={"llama": llama})
    study.configure(runs={"full": {"shards": 2}})
    for one in (local, study):
        one.write("codebook.yaml", {"variables": topics | {"words": {"type": "integer"}}})
        one.configure(task={"max_output_tokens": 60})

    process = study.start(*SLURM)
    wait_until(lambda: len(counts := replies(study)) == 2 and min(counts) >= 1, seconds=180)
    assert study.folder / "config" in working_folders()
    slurm("scancel", jobs(study)[0]["JobId"])
    assert max(replies(study)) < len(rows) / 2
    output = finish(process).output

    assert "(CANCELLED). Resuming, try 2" in output and "interrupted" not in output
    assert [job["JobState"] for job in jobs(study)] == ["CANCELLED", "COMPLETED", "COMPLETED"]
    assert all(f"SLURM job {job['JobId']}," in output for job in jobs(study))
    assert len(list((study.folder / "logs/servers").iterdir())) == 3
    assert study.folder / "config" not in working_folders()
    local.snakemake()
    assert "ok" in local.statuses("full").values()
    assert sum(replies(study)) == sum(replies(local))
    merged = "results/runs/full/outputs/merged.csv"
    assert (study.folder / merged).read_bytes() == (local.folder / merged).read_bytes()


def test_a_job_resumes_after_its_time_limit_and_after_the_command_is_killed(
    server, relays, tmp_path
):
    node = relays.provider | {"max_concurrency": 1, "resources": {"gpu": 1}}
    study = Study(tmp_path / "study", texts(30), providers={"node": node})
    (study.folder / "config/config.yaml").rename(study.folder / "config/other one.yaml")
    command = ["--configfile", "config/other one.yaml", *SLURM]

    first, second = server.block("live", skip=10), server.block("live", skip=20)
    process = study.start(*command)
    wait_until(lambda: server.count("live") > 10)
    slurm("scontrol", "update", f"JobId={jobs(study)[0]['JobId']}", "EndTime=now+1")
    wait_until(lambda: len(relays.started) == 2, seconds=120)
    first.release(abandon=True)
    second.wait()
    assert "(TIMEOUT). Resuming, try 2" in kill(process)
    timed_out, resumed = jobs(study)
    assert (timed_out["MinMemoryNode"], resumed["MinMemoryNode"]) == ("18000M", "27000M")
    assert resumed["TimeLimit"] == "01:00:00"

    output = study.snakemake(*command, "--config", "wait=false", status=3)
    assert f"scancel {resumed['JobId']}" in output
    process = study.start(*command)
    assert any("Waiting for them" in line for line in process.stdout)
    second.release()
    finish(process)

    assert len(server.bill) == 30 and set(study.statuses("node").values()) == {"ok"}
    assert [one["gpus"] in ("0", "1") for one in relays.started] == [True, True]
    assert not relays.alive
    assert "gpu" in resumed["TresPerJob"]
    assert all("TresPerJob" not in job for job in jobs(study)[2:])
    assert "Nothing to be done" in study.snakemake(*command)


def test_what_another_try_cannot_cure_is_not_queued_again(server, relays, tmp_path):
    on_a_node = provider(server, "openai", resources={"runtime": 5})
    study = Study(
        tmp_path / "study",
        texts(5),
        providers={
            "login": provider(server, "anthropic"),
            "unapproved": on_a_node | {"options": {"seed": 1}},
            "batch": on_a_node,
            "nowhere": relays.provider | {"resources": {"slurm_partition": "typo"}},
        },
    )
    server.hold = True
    study.rubricate("approve", "batch", "--yes")
    output = study.snakemake(*SLURM, "--config", "wait=false", status=1)
    assert output.count("SLURM refused the job: invalid partition") == 1
    assert "rubricate approve login" in output and "rubricate approve unapproved" in output
    assert "1 batch is open" in output
    assert "Resuming" not in output and "Error in rule" not in output
    assert len(jobs(study)) == 2 and not relays.started


def test_only_the_steps_of_a_large_table_queue(server, tmp_path):
    rows = [row | {"unused": "x" * 60_000} for row in texts(100)]
    study = Study(tmp_path, rows, providers={"node": provider(server)})
    study.configure(runs={"pilot": {"sample_size": 10}, "full": {}})
    output = study.snakemake(*SLURM)
    assert "full: 100 rows: 100 ok." in output and "pilot: 10 rows: 10 ok." in output
    queued = dict(re.findall(r"(?m)^(.*): SLURM job (\d+)", output))
    assert {"prepare full", "validate full", "merge full"} <= queued.keys()
    assert not [name for name in queued if re.match("answer|(validate|merge) pilot", name)]
    memory = {job["JobId"]: job["MinMemoryNode"] for job in jobs(study)}
    assert memory[queued["prepare full"]] == "2046M"  # 8 more for each of the table's 5.7 MiB.
    assert "Nothing to be done" in study.snakemake(*SLURM)
