"""Measure rubricate as users call it, beside a bare loop and the fastest peer.

    python scripts/benchmark.py [CASE ...] [--peer PYTHON] [--scale 0.1]

PYTHON is an interpreter that has lm-deluge. All cases take about 30 minutes and 12 GB of disk.
"""

import argparse
import csv
import io
import json
import os
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

from benchmarks.every_step import time_every_step
from benchmarks.harness import (
    HERE,
    RUBRICATE,
    SNAKEMAKE,
    batch_provider,
    bench,
    configure,
    live_provider,
    made_up_rows,
    make_study,
    timed,
    write_rows,
)

from rubricate import BUNDLE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import FixedWindow, SlidingWindow, StandIn, TokenBucket

MERGED = "results/runs/full/outputs/merged.csv"


def scaled(count: int) -> int:
    return max(1, round(count * arguments.scale))


def live() -> None:
    """100,000 one-row requests, instant server"""
    with bench() as (scratch, url, _):
        study = make_study(
            scratch / "s", made_up_rows(scaled(100_000)), providers=live_provider(url)
        )
        ours = timed("rubricate, to merged.csv", [*SNAKEMAKE, MERGED], study)
        with (study / "results/runs/full/api_requests/segment_0000.jsonl").open() as requests:
            (study / "template.json").write_text(json.dumps(json.loads(next(requests))["body"]))
        task = [url, "64", "template.json", "config/rows.csv", "labels.csv"]
        for client, python in {"bare": sys.executable, "deluge": arguments.peer}.items():
            if python:
                other = timed(client, [python, HERE / "others.py", client, *task], study)
                print(f"  rubricate takes {ours.wall / other.wall:.2f} times the time of {client}")
        timed("rubricate, the report and the rest", SNAKEMAKE, study)


def slow_server() -> None:
    """100,000 one-row requests, 1 s a call"""
    rows = scaled(100_000)
    for concurrency in (500, 2000):
        with bench(latency=1) as (scratch, url, _):
            providers = live_provider(url, concurrency)
            study = make_study(scratch / "s", made_up_rows(rows), providers=providers)
            ours = timed(f"{concurrency:,} in flight, to merged.csv", [*SNAKEMAKE, MERGED], study)
            print(f"  {ours.wall / (rows / concurrency):.2f} times what the concurrency allows")


def rate_limits() -> None:
    """6,000 live requests to a stand-in that takes 100 a second and does not say so"""
    rows, rate = scaled(6000), 100
    for kind, latency in product((TokenBucket, FixedWindow, SlidingWindow), (0, 2)):
        times: list[float] = []
        settings = {"answer": lambda _, times=times: times.append(time.monotonic())}
        with (
            bench() as (scratch, _, _),
            StandIn(limit=kind(rate), latency=latency, **settings) as server,
        ):
            sections = {"providers": batch_provider(server.url)}
            study = make_study(
                scratch / "s", made_up_rows(rows), runs={"full": {"execution": "sync"}}, **sections
            )
            subprocess.run([*RUBRICATE, "approve", "--yes"], cwd=study, capture_output=True)
            timed(f"{kind.__name__}, {latency} s a call", [*SNAKEMAKE, MERGED], study)
        share, rejected = rows / (times[-1] - times[0]) / rate, server.rejected
        settled = times[rows // 3 :]
        print(
            f"  {share:.1%} of the limit from the first call to the last, "
            f"{len(settled) / (settled[-1] - settled[0]) / rate:.1%} after the first third; "
            f"{rejected / (rows + rejected):.1%} of calls rejected"
        )


def million() -> None:
    """The batch path, and then a large study at rest"""
    with bench() as (scratch, _, url):
        for rows in (scaled(100_000), scaled(1_000_000)):
            shutil.rmtree(scratch / "s", ignore_errors=True)
            study = make_study(scratch / "s", made_up_rows(rows), providers=batch_provider(url))
            timed(f"{rows:,} rows: review", [*SNAKEMAKE, "results/runs/full/REVIEW.md"], study)
            timed(f"{rows:,} rows: approve", [*RUBRICATE, "approve", "--yes"], study)
            timed(f"{rows:,} rows: to merged.csv", [*SNAKEMAKE, MERGED], study)
        timed("the report", SNAKEMAKE, study)
        for name, draw in {"stored": 0, "asked afresh": 1}.items():
            runs = {"full": {}, "pilot": {"sample_size": 100, "draw": draw}}
            configure(study, providers=batch_provider(url), runs=runs)
            if draw:
                timed("approve the pilot", [*RUBRICATE, "approve", "pilot", "--yes"], study)
            timed(f"a new 100-row pilot, {name}", SNAKEMAKE, study)
        (scratch / "Snakefile").touch()
        timed("an empty Snakefile", SNAKEMAKE, scratch)
        timed("nothing to do", SNAKEMAKE, study)
        for command in ("status", "--help"):
            timed(f"rubricate {command}", [*RUBRICATE, command], study)


def every_step() -> None:
    """Each rule and command, small and large"""
    for rows in (1000, scaled(1_000_000)):
        time_every_step(rows)


def documents() -> None:
    """10,000 documents of 100 KB; 1,000 PDFs of 2 MB"""
    with bench() as (scratch, _, url):
        rows = made_up_rows(scaled(10_000), words=16_000)
        study = make_study(scratch / "texts", rows, providers=batch_provider(url))
        timed("documents: approve", [*RUBRICATE, "approve", "--yes"], study)
        timed("documents: everything", SNAKEMAKE, study)
        shutil.rmtree(study)

        rows = [row | {"scan": f"{row['id']}.pdf"} for row in made_up_rows(scaled(1000))]
        table = {"attachment": {"column": "scan"}}
        study = make_study(scratch / "scans", rows, providers=batch_provider(url), input=table)
        for row in rows:
            (study / "config" / row["scan"]).write_bytes(made_up_pdf(2_000_000))
        timed("PDFs: approve", [*RUBRICATE, "approve", "--yes"], study)
        timed("PDFs: everything", SNAKEMAKE, study)


def made_up_pdf(size: int) -> bytes:
    from pypdf import PdfWriter

    writer, file = PdfWriter(), io.BytesIO()
    writer.add_blank_page(600, 800)
    writer.add_attachment("noise", os.urandom(size))
    writer.write(file)
    return file.getvalue()


def whole_study() -> None:
    """Answers billed in a whole study, and what packing saves"""
    with (BUNDLE / "config/data/us-bills.csv").open(encoding="utf-8") as file:
        bills = list(csv.DictReader(file))[:2200]
    rows = [row | {"topic": row["topic"] * (n < 200)} for n, row in enumerate(bills)]
    sizes = (1, 2, 5, 10, 20)
    sections = {
        "protocols": {f"by{size}": {"task": {"rows_per_request": size}} for size in sizes},
        "gold": {"columns": {"topic": "topic"}, "split": {"dev": 1}},
    }
    pilot, full = {"protocol": "by10", "sample_size": 100}, {"protocol": "by10"}
    tuning = {"tuning": {"split": "dev"}}
    with bench() as (scratch, _, _), StandIn() as server:
        sections["providers"] = batch_provider(server.url)
        study = make_study(scratch / "s", rows[:2000])
        stages = {
            "pilot": {"runs": {"pilot": pilot}},
            "tuning of 5 protocols": {"runs": {"pilot": pilot}} | tuning,
            "full run": {"runs": {"pilot": pilot, "full": full}} | tuning,
            "10% more rows": None,
        }
        for name, added in stages.items():
            configure(study, **sections, **added) if added else write_rows(study, rows)
            subprocess.run(
                [*RUBRICATE, "approve", "--yes"], cwd=study, capture_output=True, check=True
            )
            timed(name, SNAKEMAKE, study)
        timed("forced rerun", [*SNAKEMAKE, "--forceall"], study)
        billed = sum(len(call.records) or 1 for call in server.bill)
        print(f"  {billed:,} answers billed, and {len(rows) + 4 * 200:,} distinct ones needed")
        for size in sizes:
            summary = study / f"results/runs/tuning/by{size}/run_reports/run_summary.json"
            tokens = json.loads(summary.read_bytes())
            sent, received = tokens["input_tokens"] / 200, tokens["output_tokens"] / 200
            print(f"  {size:2} to a request: {sent:4.0f} tokens in, {received:3.0f} out for a row")


CASES = {
    case.__name__: case
    for case in (live, slow_server, rate_limits, million, every_step, documents, whole_study)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--peer", metavar="PYTHON", type=os.path.abspath)
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    for case in map(CASES.get, arguments.cases or CASES):
        print(case.__doc__, flush=True)
        case()
