"""Time the table readers and writers, each in its own process, with its peak memory."""

import gzip
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.csv

from rubricate.errors import StudyError
from rubricate.results.write import TableWriter, write_csv
from rubricate.study.tables import Source, read, scan

TITLE = "To amend title 23, United States Code, to permit the consolidation of planning bodies"
COLUMNS = ["id", "text", "year"]
CASES = [
    ("pyarrow", "rows.csv"),
    ("scan", "rows.csv"),
    ("write_csv", "rows.csv"),
    ("TableWriter", "rows.csv"),
    ("scan", "out.parquet"),
    ("scan", "rows.jsonl"),
    ("scan", "documents.csv"),
    ("scan", "too-large.csv.gz"),
]


def make_files(folder: Path) -> None:
    with (folder / "rows.csv").open("w") as table, (folder / "rows.jsonl").open("w") as lines:
        table.write("id,text,year\n")
        for row in range(1_000_000):
            table.write(f'b{row},"{TITLE} {row}",2011\n')
            lines.write(f'{{"id": "b{row}", "text": "{TITLE} {row}", "year": 2011}}\n')
    with (folder / "documents.csv").open("w") as table:
        table.write("id,text,year\n")
        document = f"{TITLE}\n" * 1163
        table.writelines(f'd{row},"{document}",2011\n' for row in range(10_000))
    blank_lines = gzip.compress(b"\n" * 10**7)
    (folder / "too-large.csv.gz").write_bytes(gzip.compress(b"id,text,year") + blank_lines * 1000)


def measure(task: str, path: Path) -> None:
    pa.array([1])  # Arrow's first conversion imports pandas, which is not what is timed
    table = read(Source(path), COLUMNS) if task in ("write_csv", "TableWriter") else None
    start, outcome = time.process_time(), ""
    if task == "pyarrow":
        pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True))
    elif task == "write_csv":
        write_csv(table, path.with_name("out.csv"))
    elif task == "TableWriter":
        with TableWriter(path.with_name("out"), table.schema) as writer:
            for batch in table.to_batches():
                writer.write(batch)
    else:
        try:
            outcome = f"{sum(map(len, scan(Source(path), COLUMNS))):,} rows"
        except StudyError:
            outcome = "refused"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(
        f"{task:12}{path.name:18}{time.process_time() - start:6.2f} s CPU{peak:6.0f} MB  {outcome}"
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(sys.argv[1], Path(sys.argv[2]))
    else:
        with TemporaryDirectory() as folder:
            make_files(Path(folder))
            for task, name in CASES:
                subprocess.run([sys.executable, __file__, task, Path(folder, name)], check=True)
