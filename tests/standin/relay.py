"""`relay.py PORT URL FOLDER`: a server for `serve`, which passes connections on to a stand-in.

It is slow to get ready, has a worker that ignores SIGTERM, and notes both in FOLDER.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from shlex import join
from urllib.parse import urlsplit

LOADING = b"HTTP/1.1 503 Loading model\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Relays:
    """The servers that `provider` has caused to be started."""

    def __init__(self, server, folder):
        self.folder = folder
        folder.mkdir()
        program = join([sys.executable, "-I", __file__])
        serve = f"{program} ${{port}} {join([server.url, str(folder)])}"
        self.provider = {"kind": "openai_compatible", "model": "small", "serve": serve}

    @property
    def started(self):
        return [json.loads(path.read_bytes()) for path in self.folder.glob("*.json")]

    @property
    def alive(self):
        pids = [str(pid) for one in self.started for pid in one["pids"]]
        states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
        return [state for state in states.stdout.split() if not state.startswith(b"Z")]


async def pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
    writer.close()


async def main(port, url, folder):
    worker = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"])
    note = Path(folder, str(os.getpid()))
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
    note.write_text(json.dumps({"pids": [os.getpid(), worker.pid], "port": port, "gpus": gpus}))
    note.rename(note.with_suffix(".json"))
    ready_at = time.monotonic() + 0.5

    async def relay(reader, writer):
        if time.monotonic() < ready_at:
            await reader.readuntil(b"\r\n\r\n")
            writer.write(LOADING)
            return writer.close()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    await (await asyncio.start_server(relay, "127.0.0.1", int(port))).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
