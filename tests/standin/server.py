"""The HTTP side: routes, keys, rate limits and planted faults."""

import asyncio
import json
import math
import socket
import threading
import time
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from standin.batches import BatchService
from standin.calls import Error

ROUTES = [
    ("POST", "/chat/completions", "live", "chat"),
    ("POST", "/responses", "live", "responses"),
    ("POST", "/files", "upload", "responses"),
    ("GET", "/files", "list_files", "responses"),
    ("GET", "/files/{id}/content", "download", "responses"),
    ("DELETE", "/files/{id}", "delete", "responses"),
    ("POST", "/batches", "create", "responses"),
    ("GET", "/batches", "list", "responses"),
    ("GET", "/batches/{id}", "look", "responses"),
    ("POST", "/batches/{id}/cancel", "cancel", "responses"),
    ("POST", "/messages", "live", "messages"),
    ("POST", "/messages/batches", "create", "messages"),
    ("GET", "/messages/batches", "list", "messages"),
    ("GET", "/messages/batches/{id}", "look", "messages"),
    ("GET", "/messages/batches/{id}/results", "download", "messages"),
    ("POST", "/messages/batches/{id}/cancel", "cancel", "messages"),
    ("DELETE", "/messages/batches/{id}", "delete", "messages"),
]


class Dropped(Exception):
    pass


class Gate:
    def __init__(self):
        self.reached = threading.Event()
        self.released = self.abandon = False

    def wait(self, timeout=60):
        assert self.reached.wait(timeout), "No client reached the gate."

    def release(self, abandon=False):
        self.abandon = abandon
        self.released = True


@dataclass
class Hook:
    endpoint: str
    act: object
    when: str = "before"
    skip: int = 0
    times: float = 1

    def fires(self, endpoint, when):
        if (endpoint, when) != (self.endpoint, self.when):
            return False
        self.skip -= 1
        return -self.times <= self.skip < 0


class StandIn(BatchService):
    """See the package's docstring."""

    latency = 0
    limit = None
    retry_after = True
    key = None

    def __init__(self, **settings):
        super().__init__()
        for name, value in settings.items():
            assert hasattr(self, name), f"There is no setting {name}."
            setattr(self, name, value)
        self.seen = []
        self.rejected = self.peak = self._in_flight = 0
        self._hooks = []

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        app = web.Application(client_max_size=300_000_000)
        for method, path, endpoint, api in ROUTES:
            app.router.add_route(method, "/v1" + path, partial(self._handle, endpoint, api))
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._await(self._start(listener))
        return self

    def __exit__(self, *_):
        self._await(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def count(self, endpoint):
        return sum(name == endpoint for name, _ in list(self.seen))

    def finish(self, batch_id=None, done=None):
        async def end():
            for batch in self.batches.values():
                if batch.open and batch_id in (None, batch.id):
                    self._end(batch, done, "expired")

        self._await(end())

    def fail(self, endpoint, error, **timing):
        self._hook(endpoint, Error(error) if isinstance(error, int) else error, timing)

    def drop(self, endpoint, **timing):
        self._hook(endpoint, Dropped(), timing)

    def cut(self, endpoint, **timing):
        self._hook(endpoint, "cut", timing | {"when": "after"})

    def block(self, endpoint, **timing):
        gate = Gate()
        self._hook(endpoint, gate, timing)
        return gate

    def _hook(self, endpoint, act, timing):
        assert endpoint in {route[2] for route in ROUTES}, f"There is no endpoint {endpoint}."
        self._hooks.append(Hook(endpoint, act, **timing))

    def _await(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self, listener):
        await self._runner.setup()
        await web.SockSite(self._runner, listener, backlog=2048).start()

    async def _stop(self):
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _handle(self, endpoint, api, request):
        self.seen.append((endpoint, request.headers))
        try:
            # Read first, so that the request can be carried out after its client has gone.
            await (request.post() if endpoint == "upload" else request.read())
            await self._meet_hooks(endpoint, "before")
            self._authorize(request, api)
            result = await getattr(self, f"_{endpoint}")(request, api)
            indent = 2 if api == "responses" else None  # as OpenAI does
            body = (
                result if isinstance(result, bytes) else json.dumps(result, indent=indent).encode()
            )
            if await self._meet_hooks(endpoint, "after"):
                response = web.StreamResponse(headers={"Content-Length": str(len(body))})
                await response.prepare(request)
                await response.write(body[: len(body) // 2])
                raise Dropped
        except Error as error:
            return web.json_response(error.body(api), status=error.status, headers=error.headers)
        except (Dropped, ConnectionError):
            if request.transport:
                request.transport.close()
            return web.Response()
        kind = "application/octet-stream" if endpoint == "download" else "application/json"
        return web.Response(body=body, content_type=kind)

    async def _meet_hooks(self, endpoint, when):
        """Returns whether the reply is to be cut."""
        acts = [hook.act for hook in self._hooks if hook.fires(endpoint, when)]
        for act in acts:
            if isinstance(act, Exception):
                raise act.with_traceback(None)
            if isinstance(act, Gate):
                act.reached.set()
                while not act.released:
                    await asyncio.sleep(0.01)
                if act.abandon:
                    raise Dropped
        return "cut" in acts

    def _authorize(self, request, api):
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        given = request.headers.get("X-Api-Key", given) if api == "messages" else given
        if given != self.key if self.key else not given and api != "chat":
            code = None if api == "messages" else "invalid_api_key"
            raise Error(401, code, f"Incorrect API key provided: {given}.")

    async def _live(self, request, api):
        if self.limit and (wait := self.limit.refuses(time.monotonic())):
            self.rejected += 1
            headers = {"Retry-After": str(math.ceil(wait))} if self.retry_after else {}
            code = None if api == "messages" else "rate_limit_exceeded"
            raise Error(429, code, "Rate limit reached.", headers)
        call = self.read(api, await request.json(), request.headers.get("anthropic-version"))
        reply = self.run(call)
        self._in_flight += 1
        self.peak = max(self.peak, self._in_flight)
        try:
            await asyncio.sleep(self.latency(call) if callable(self.latency) else self.latency)
        finally:
            self._in_flight -= 1
        return reply
