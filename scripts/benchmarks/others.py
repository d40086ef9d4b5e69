"""What rubricate is measured against. Each sends a study's requests and writes out the labels.

python others.py bare|deluge URL CONCURRENCY TEMPLATE.json ROWS.csv LABELS.csv
"""

import asyncio
import csv
import json
import os
import sys
from pathlib import Path

client, url, concurrency, template_path, rows_path, labels_path = sys.argv[1:]
template = json.loads(Path(template_path).read_bytes())
system, user = (message["content"] for message in template["messages"])
before, after = user[: user.index("<title>") + len("<title>")], user[user.index("</title>") :]
with Path(rows_path).open(newline="", encoding="utf-8") as file:
    rows = list(csv.DictReader(file))


async def bare() -> list[str]:
    import aiohttp

    replies, waiting = [""] * len(rows), iter(enumerate(rows))

    async def work(session: aiohttp.ClientSession) -> None:
        for position, row in waiting:
            own = {"role": "user", "content": before + row["title"] + after}
            body = template | {"messages": [template["messages"][0], own]}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                replies[position] = (await response.json())["choices"][0]["message"]["content"]

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(work(session) for _ in range(int(concurrency))))
    return replies


def deluge() -> list[str]:
    from lm_deluge import Conversation, LLMClient
    from lm_deluge.models import register_model

    os.environ["BENCHMARK_KEY"] = "none"
    register_model("instant", "instant", url, "BENCHMARK_KEY", supports_json=True)
    llm = LLMClient(
        "instant",
        max_requests_per_minute=10**9,
        max_tokens_per_minute=10**12,
        max_concurrent_requests=int(concurrency),
        max_new_tokens=template["max_tokens"],
    )
    return llm.process_prompts_sync(
        [Conversation().system(system).user(before + row["title"] + after) for row in rows],
        return_completions_only=True,
        show_progress=False,
        output_schema=template["response_format"]["json_schema"]["schema"],
    )


replies = asyncio.run(bare()) if client == "bare" else deluge()
with Path(labels_path).open("w", newline="", encoding="utf-8") as file:
    labels = (json.loads(reply)["topic"] for reply in replies)
    csv.writer(file).writerows(zip((row["id"] for row in rows), labels, strict=True))
