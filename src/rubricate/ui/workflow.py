"""`snakemake`, as a child of the app."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from rubricate.steps.messages import EXIT_STATUS
from rubricate.steps.wiring.command import CHATTER

CORES = "2"
TAIL_BYTES = 20_000
SECONDS_TO_STOP = 30


class Workflow:
    def __init__(self, root: Path, configfile: Path | None) -> None:
        self.root = root
        self.log = root / "logs" / "app.log"
        self._flags = ["--configfile", str(configfile)] if configfile else []
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False
        self._starting = threading.Lock()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def state(self) -> str:
        if self._process is None:
            return "idle"
        if self.is_running:
            return "running"
        endings = {0: "finished", EXIT_STATUS["unfinished"]: "unfinished"}
        return "stopped" if self._stopped else endings.get(self._process.returncode, "failed")

    def start(self) -> None:
        with self._starting:
            if self.is_running:
                return
            self.log.parent.mkdir(exist_ok=True)
            self.log.unlink(missing_ok=True)
            with self.log.open("wb") as log:
                self._stopped = False
                self._process = subprocess.Popen(
                    [sys.executable, "-m", "snakemake", "--cores", CORES, *self._flags],
                    cwd=self.root,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )

    def stop(self) -> None:
        """As Ctrl-C would. The next start resumes, even if it comes to a kill."""
        for ending in (signal.SIGINT, signal.SIGKILL):
            if self._process and self.is_running:
                self._stopped = True
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(self._process.pid, ending)
                    self._process.wait(SECONDS_TO_STOP)

    def output(self) -> str:
        if self._process is None or not self.log.exists():
            return ""
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - TAIL_BYTES))
            lines = log.read().decode(errors="replace").splitlines()
        return "\n".join(line for line in lines if not line.startswith(CHATTER)).strip()
