"""An app that ends leaves no workflow at work, and no draft of a plan."""

import os
import signal

from apps import App
from standin import StandIn
from studies import Study, finish, provider, texts, wait_until


def test_closing_the_terminal_stops_the_workflow(tmp_path):
    with StandIn(latency=0.2) as server:
        providers = {"own": provider(server, max_concurrency=2)}
        study = Study(tmp_path / "study", texts(1000), providers=providers)
        study.environment["TMPDIR"] = str(tmp_path)
        # The tests themselves may run under nohup.
        before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
        with App(study) as app:
            signal.signal(signal.SIGHUP, before)
            app.ask("/run/status")
            assert list(tmp_path.glob("rubricate-*"))
            app.ask("/run/start", {})
            wait_until(lambda: len(server.bill) >= 4)
            os.killpg(app.process.pid, signal.SIGHUP)
            finish(app.process, seconds=90)
        wait_until(lambda: study.status("own")["done"] == len(server.bill))
        assert len(server.bill) < 1000
    assert not list(tmp_path.glob("rubricate-*"))
