"""A study full of things that must not leak, and of text that must stay text."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
from studies import Study, provider

MARKUP = '<img src=x onerror="alert(1)"></pre></td><script>alert(2)</script> \\input{x} 50% **b** |'
LABELS = ["<b>war</b> & peace", "$5_{a} #1 100%", "=cmd|[x](y)"]
LEAKS = {
    "key": "sk-planted-4f9a8b7c6d5e4f3a2b1c",
    "key in code": "code-secret-77120",
    "password": "planted-pa55word",
    "unused column": "PRIVATECELL",
    "unused gold column": "CODERREMARK",
    "abandoned protocol": "ABANDONEDPROMPT",
    "comment": "CONFIGCOMMENT",
}
TEXT = "zebrafinch"
"""Every row's text has this word."""
CODER = f'''
import random
from pathlib import Path

API_KEY = "{LEAKS["key in code"]}"
LABELS = {LABELS!r}


def answer(request):
    import json

    record = request.records[0]
    number = int(record["text"].split()[1])
    version = Path("served.txt").read_text()
    if number == 7:
        return "I will not code " + record["text"]
    errs = number % 5 == 0 or (version == "v2" and number % 2 == 0)
    errs = errs or (request.options.get("temperature") and number % 3 == 0)
    reply = {{"evidence": record["text"], "topic": LABELS[(number + bool(errs)) % 3]}}
    return {{"response_text": json.dumps(reply), "model": "coder-" + version}}
'''


def text(number):
    return f"Row {number} about the {TEXT}, said at some length. {MARKUP}"


def make_study(folder, server):
    """120 rows, the first 90 with gold. The coder errs on every fifth, and fails on row 7."""
    rng = random.Random(1)
    rows = [
        {
            "id": f"d{n}",
            "email": f"{LEAKS['unused column']}{n}",
            "text": "" if n == 119 else text(n),
            "party": rng.choice(["left", "right & <far>"]),
            "age": str(rng.randrange(20, 70)),
        }
        for n in range(120)
    ]
    study = Study(folder / "study", rows)
    study.environment |= {"HOME": str(folder / "home"), "OPENAI_API_KEY": LEAKS["key"]}
    (folder / "home").mkdir()
    (study.folder / "config/rows.csv").rename(folder / "home/rows.csv")
    (study.folder / "served.txt").write_text("v1")
    gold = [
        {"id": f"d{n}", "ann": LABELS[n % 3], "bo": LABELS[(n + (n == 11)) % 3]}
        | {"set": "dev" if n < 30 else "test", "remark": LEAKS["unused gold column"]}
        for n in range(90)
    ]
    study.write_rows(gold, "gold.csv")
    categories = [{"label": LABELS[0], "examples": [text(117)]}, *LABELS[1:]]
    study.write(
        "codebook.yaml", {"evidence": True, "variables": {"topic": {"categories": categories}}}
    )
    study.write("coder.py", CODER)
    study.write("system.txt", f"Code with care, as in: {text(118).upper()}\n")
    study.write("abandoned.txt", LEAKS["abandoned protocol"])
    prices = {"sync_input_price_per_million": 2, "sync_output_price_per_million": 8}
    address = server.url.replace("://", f"://me:{LEAKS['password']}@")
    study.configure(
        project={"name": MARKUP},
        input={"path": str(folder / "home/rows.csv")},
        providers={
            "coder": {"kind": "python", "function": "coder.py:answer"},
            "paid": provider(server, base_url=address, **prices),
        },
        protocols={
            "plain": {"provider": "coder", "label": "Plain & <simple>"},
            "shots": {"provider": "paid", "examples": ["d0"]}
            | {"prompt": {"system_file": "system.txt"}},
            "varied": {"provider": "coder", "grid": {"options": {"temperature": [0, 1]}}},
            "old": {"provider": "coder", "prompt": {"system_file": "abandoned.txt"}},
        },
        gold={"path": "gold.csv", "coders": {"topic": ["ann", "bo"]}}
        | {"split_column": "set", "sampling": "random"},
        tuning={"protocols": ["plain", "shots"]},
        validation=["plain"],
        runs={
            "full": {"protocol": "plain"},
            "grid": {"protocol": "varied"},
            "old": {"protocol": "old", "sample_size": 3},
        },
        estimates={
            "topics": {"run": "full", "share": "topic", "by": "party"},
            "ages": {"run": "grid", "formula": f"I(topic == '{LABELS[0]}') ~ age"},
        },
    )
    return study


def holding(folder, word):
    """The files in which a word stands, in any letter case, also inside Parquet."""
    found = []
    for path in filter(Path.is_file, folder.rglob("*")):
        parquet = path.suffix == ".parquet"
        content = str(pq.read_table(path).to_pydict()).encode() if parquet else path.read_bytes()
        if word.lower().encode() in content.lower():
            found.append(path.relative_to(folder).as_posix())
    return found


def reproduce(package, python=sys.executable):
    """As a data editor does: without keys, and in another locale and time zone."""
    environment = {name: value for name, value in os.environ.items() if "API_KEY" not in name}
    environment |= {"PYTHON": str(python), "LC_ALL": "C", "TZ": "Pacific/Auckland"}
    return subprocess.run(
        ["sh", package / "reproduce.sh"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def tables_in(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.csv")}
