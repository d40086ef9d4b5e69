"""Providers that cost next to nothing: `python server.py LATENCY FOLDER` prints two addresses.

The first answers Chat Completions straight from the socket. The second speaks enough of OpenAI's
Responses, Files and Batches for a run, and keeps its files in FOLDER.
"""

import asyncio
import json
import re
import secrets
import socket
import sys
import time
from pathlib import Path

import uvloop
from aiohttp import web

LATENCY, FOLDER = float(sys.argv[1]), Path(sys.argv[2])
TOPICS = ["defense", "health", "taxation", "education", "crime", "transportation", "energy"]
TEXTS = [json.dumps({"topic": topic}) for topic in TOPICS]


def chat_reply(text: str) -> bytes:
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    usage = {"prompt_tokens": 420, "completion_tokens": 6, "total_tokens": 426}
    reply = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "instant"}
    body = json.dumps(reply | {"choices": [choice], "usage": usage}).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


def response(text: str) -> bytes:
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    usage = {"input_tokens": 420, "output_tokens": 6, "total_tokens": 426}
    reply = {"id": "resp_1", "status": "completed", "model": "gpt-6-luna"}
    return json.dumps(reply | {"output": [message], "usage": usage}).encode()


CHAT_REPLIES, RESPONSES = [*map(chat_reply, TEXTS)], [*map(response, TEXTS)]
LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
CUSTOM_ID = re.compile(rb'"custom_id":("[^"]+")')
RESULT = b'{"custom_id":%b,"response":{"status_code":200,"body":%b}}\n'


class Chat(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.head, self.length, self.awaited = transport, b"", 0, None

    def data_received(self, data):
        if self.awaited is None:
            self.head += data
            head, ended, data = self.head.partition(b"\r\n\r\n")
            if not ended:
                return
            self.length = self.awaited = int(LENGTH.search(head)[1])
        self.awaited -= len(data)
        if self.awaited <= 0:
            self.head, self.awaited = b"", None
            reply = CHAT_REPLIES[self.length % len(TEXTS)]
            if LATENCY:
                asyncio.get_running_loop().call_later(LATENCY, self.transport.write, reply)
            else:
                self.transport.write(reply)


async def live(request):
    await request.read()
    return web.Response(body=RESPONSES[0], content_type="application/json")


async def upload(request):
    name, rest = secrets.token_hex(8), b""
    with (FOLDER / name).open("wb") as results:
        async for chunk in request.content.iter_any():
            whole, _, rest = (rest + chunk).rpartition(b"\n")
            for number, custom_id in enumerate(CUSTOM_ID.findall(whole)):
                results.write(RESULT % (custom_id, RESPONSES[number % len(TEXTS)]))
    return web.json_response({"id": name})


async def batch(request):
    name = request.match_info.get("id") or (await request.json())["input_file_id"]
    facts = {"id": name, "status": "completed", "created_at": int(time.time())}
    return web.json_response(facts | {"output_file_id": name})


async def download(request):
    return web.FileResponse(FOLDER / request.match_info["id"])


async def delete(request):
    (FOLDER / request.match_info["id"]).unlink(missing_ok=True)
    return web.json_response({"deleted": True})


async def no_files(request):
    return web.json_response({"data": []})


async def main():
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    await asyncio.get_running_loop().create_server(Chat, sock=sockets[0], backlog=4096)
    app = web.Application(client_max_size=100_000_000)
    app.add_routes(
        [
            web.post("/v1/responses", live),
            web.post("/v1/files", upload),
            web.get("/v1/files", no_files),
            web.post("/v1/batches", batch),
            web.get("/v1/batches/{id}", batch),
            web.get("/v1/files/{id}/content", download),
            web.delete("/v1/files/{id}", delete),
        ]
    )
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.SockSite(runner, sockets[1]).start()
    print(*(f"http://127.0.0.1:{one.getsockname()[1]}/v1" for one in sockets), flush=True)
    await asyncio.Event().wait()


uvloop.run(main())
