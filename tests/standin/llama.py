"""A real llama.cpp server. Import the fixture `llama_url`, and mark the test slow."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "make_test_model.py"
CONTEXT = 2048


def require(found, remedy):
    """Skip a test whose programs are missing, but not in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(remedy)
    return found


def llama_files():
    """The server's program and a small model."""
    program = require(shutil.which("llama-server"), "Put conda-forge's llama.cpp on PATH.")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    model = cache / "rubricate-tests" / "smollm2-135m.gguf"
    if not model.exists():
        subprocess.run([sys.executable, SCRIPT, model], check=True)
    return program, model


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    """The base URL of a server with two slots of `CONTEXT` tokens."""
    program, model = llama_files()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c {2 * CONTEXT} -np 2 -t 1".split()
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen([program, "-m", model, *options], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not _ready(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_bytes()[-2000:]
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def _ready(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    return False
