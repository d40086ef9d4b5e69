"""Putting the app together, and serving it on loopback."""

import asyncio
import html
import os
import socket
import sys
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from aiohttp import web

from rubricate.errors import StudyError
from rubricate.signals import endings
from rubricate.store.store import Store
from rubricate.ui import access, queues, views
from rubricate.ui.access import TOKENS, Tokens
from rubricate.ui.workspace import WORKSPACE, Workspace

HOST = "127.0.0.1"
PAGES = ("start", "setup", "run", "code", "adjudicate", "misses")
LARGEST_FORM = 50_000_000
# Most of them wait for one slow read.
THREADS = 64


def make_app(workspace: Workspace) -> web.Application:
    for page in PAGES:
        import_module(f"{__package__}.{page}")
    app = web.Application(middlewares=[access.admit, views.explain], client_max_size=LARGEST_FORM)
    app[WORKSPACE], app[TOKENS] = workspace, Tokens()
    app.on_response_prepare.append(access.add_headers)
    app.add_routes([*views.routes, web.static("/static", Path(__file__).with_name("static"))])
    return app


def serve(configfile: Path | None, port: int, browser: bool) -> None:
    workspace = Workspace(configfile)
    if configfile:
        configfile.stat()
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise StudyError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another with "
            "--port, or leave that out."
        ) from None
    # A thread that reads a large table must not hold up the pages.
    sys.setswitchinterval(0.0005)
    asyncio.run(_listen(workspace, listener, browser))


async def _listen(workspace: Workspace, listener: socket.socket, browser: bool) -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    for ending in endings():
        loop.add_signal_handler(ending, ended.set)
    app = make_app(workspace)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    port = listener.getsockname()[1]
    address = f"http://{HOST}:{port}/?token={app[TOKENS].owner}"
    print(
        f"The app is at {address}",
        "Keep this address to yourself. Ctrl-C ends the app.",
        f"From another computer, first: ssh -N -L {port}:{HOST}:{port} {socket.gethostname()}",
        sep="\n",
        flush=True,
    )
    threading.Thread(target=_read_ahead, args=[workspace], daemon=True).start()
    doorway = _open_browser(workspace, address, port) if browser else None
    await ended.wait()
    if doorway:
        doorway.unlink(missing_ok=True)
    await runner.cleanup()
    workspace.workflow.stop()
    # Threads may be minutes from the end of a count. What they write appears whole or not at all.
    os._exit(0)


def _read_ahead(workspace: Workspace) -> None:
    with suppress(StudyError, OSError):
        queues.random_order(workspace, workspace.study())


def _open_browser(workspace: Workspace, address: str, port: int) -> Path:
    """Through a private file, since every user can read a browser's command line."""
    doorway = Store(workspace.root).private(f"open-{port}.html")
    doorway.unlink(missing_ok=True)
    doorway.touch(0o600, exist_ok=False)
    doorway.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">')
    threading.Thread(target=webbrowser.open, args=[doorway.resolve().as_uri()], daemon=True).start()
    return doorway
