"""A model server that lives as long as one stretch of calls."""

import asyncio
import os
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from time import monotonic

from rubricate.protocol.request import Request
from rubricate.providers.base import Caller, Fault, ServerLost
from rubricate.providers.chat import ChatWire
from rubricate.providers.endpoint import Endpoint
from rubricate.providers.live import FAILURES, calling, client_for

LOGS = Path("logs/servers")
SECONDS_TO_STOP = 5
# The pipe on standard input closes however this process ends, even by SIGKILL. A watcher then
# ends the process group, which holds the server and whatever that has started.
GUARDED = f"""
exec 3<&0
(trap '' TERM INT HUP; read -r _ <&3; kill -TERM 0; sleep {SECONDS_TO_STOP}; kill -KILL 0) &
exec bash -c "$1" </dev/null 3<&-
"""
KILLED = (-9, -15, 128 + 9, 128 + 15)


class Server:
    def __init__(self, process: subprocess.Popen[bytes], log: Path, endpoint: Endpoint) -> None:
        self.process, self.log, self.endpoint = process, log, endpoint

    def fault(self, what: str, lost: bool = False) -> Fault:
        with self.log.open("rb") as file:
            file.seek(max(0, self.log.stat().st_size - 500))
            lines = file.read().decode(errors="replace").strip().splitlines()[-3:]
        said = f"ends: {self.endpoint.redact(' | '.join(lines))}" if lines else "is empty"
        message = f"its server {what}. {self.log} {said}"
        return ServerLost("setup", message) if lost else Fault("setup", message)

    def check_alive(self, has_worked: bool) -> None:
        if (status := self.process.poll()) is not None:
            raise self.fault(f"ended with status {status}", has_worked or status in KILLED)

    async def until_ready(self, seconds: float) -> None:
        """A server that is still loading its model refuses the connection, or replies 503."""
        deadline = monotonic() + seconds
        async with client_for(self.endpoint) as client:
            while monotonic() < deadline:
                self.check_alive(has_worked=False)
                with suppress(*FAILURES):
                    url = f"{self.endpoint.url}/models"
                    response = await client.get(url, timeout=timedelta(seconds=5))
                    if response.status.as_int() < 500:
                        return
                await asyncio.sleep(0.2)
        raise self.fault(
            f"was not ready after {seconds:g} s. Raise startup_seconds, or see that it listens on "
            "127.0.0.1 at ${port}"
        )


class _Watched:
    """Tells the end of the server from an outage, which would be waited out."""

    def __init__(self, caller: Caller, server: Server) -> None:
        self.concurrency = caller.concurrency
        self._caller, self._server = caller, server
        self._has_worked = False

    async def __call__(self, request: Request) -> bytes:
        try:
            body = await self._caller(request)
        except Fault:
            self._server.check_alive(self._has_worked)
            raise
        self._has_worked = True
        return body


class ServedWire(ChatWire):
    @asynccontextmanager
    async def connect(self, offline: bool) -> AsyncIterator[Caller]:
        if offline:
            raise Fault("setup", "This needs its server. Run again without offline=true.")
        provider = self.provider
        with self._started() as server:
            print(f"Starting {provider.model}; its log is {server.log}.", file=sys.stderr)
            await server.until_ready(provider.startup_seconds)
            concurrency = provider.max_concurrency or self.default_concurrency
            async with calling(server.endpoint, self.path, self.body, concurrency) as caller:
                yield _Watched(caller, server)

    @contextmanager
    def _started(self) -> Iterator[Server]:
        if sys.platform == "win32":
            raise Fault("setup", "`serve` needs Linux, macOS or WSL. Use base_url in its place.")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        provider = self.provider.model_copy(update={"base_url": f"http://127.0.0.1:{port}/v1"})
        endpoint = Endpoint(provider)
        endpoint.proxy = None  # A proxy would look for the port on its own machine.
        LOGS.mkdir(parents=True, exist_ok=True)
        log = LOGS / f"{os.environ.get('SLURM_JOB_ID', 'local')}-{secrets.token_hex(4)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                ["bash", "-c", GUARDED, "serve", str(provider.serve)],
                cwd=self.folder,
                env=os.environ | {"port": str(port), "model": provider.model},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        with process:
            try:
                yield Server(process, log, endpoint)
            finally:
                _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):  # macOS raises either for the dead.
            os.killpg(process.pid, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(SECONDS_TO_STOP)
