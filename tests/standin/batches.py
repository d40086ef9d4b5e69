"""OpenAI's Files and Batches, and Anthropic's Message Batches."""

import json
import random
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

from standin.account import Account
from standin.calls import Error, require

DAY = 24 * 3600


@dataclass
class Batch:
    id: str
    api: str
    created: float
    bodies: dict = field(repr=False)
    state: str
    version: str | None = None
    given: dict = field(default_factory=dict)
    """What OpenAI reports beside the state."""
    counts: Counter = field(default_factory=Counter)
    results: bytes = field(default=b"", repr=False)
    deleted: bool = False

    @property
    def custom_ids(self):
        return list(self.bodies)

    @property
    def open(self):
        return self.state in ("validating", "in_progress", "cancelling", "canceling")


class BatchService(Account):
    hold = False
    done_on_cancel = 0
    queue_limit = None
    shuffle = True
    omit = None
    page_size = 100
    skew = 0

    def __init__(self):
        super().__init__()
        self.batches = {}
        self.files = {}
        self._numbers = count(1)

    async def _upload(self, request, api):
        form = await request.post()
        file = form["file"]
        require(
            form["purpose"] == "batch" and file.filename.endswith(".jsonl"), "Invalid file format."
        )
        with file.file:
            return _described(self._store(file.filename, "batch", file.file.read()))

    async def _list_files(self, request, api):
        files = [
            f for f in self.files.values() if request.query.get("purpose") in (None, f["purpose"])
        ]
        return self._page(request, [_described(file) for file in files])

    async def _create(self, request, api):
        body = await request.json()
        self.need_credit(api)
        now = time.time() + self.skew
        if api == "messages":
            require(
                len(await request.read()) <= 256e6 and body.keys() == {"requests"}, "Bad batch."
            )
            lines = body["requests"]
            bodies = {line["custom_id"]: line["params"] for line in lines}
            require(
                0 < len(bodies) == len(lines) <= 100_000, "requests: each needs its own custom_id"
            )
            require(
                all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in bodies), "Bad custom_id."
            )
            if self._overflows(bodies):
                raise Error(
                    429,
                    None,
                    "This would exceed the limit on batch requests in the processing queue.",
                )
            version = request.headers.get("anthropic-version")
            batch = Batch(
                f"msgbatch_{next(self._numbers)}", api, now, bodies, "in_progress", version
            )
        else:
            require(
                body["completion_window"] == "24h" and body["endpoint"] == "/v1/responses",
                "Bad batch.",
            )
            content = _found(self.files, body["input_file_id"])["content"]
            lines = [json.loads(line) for line in content.splitlines()]
            bodies = {line["custom_id"]: line["body"] for line in lines}
            batch = Batch(
                f"batch_{next(self._numbers)}", api, now, bodies, "validating", given=body
            )
            if problem := self._problem(lines, bodies, len(content)):
                batch.given["errors"] = {"object": "list", "data": [problem]}
        self.batches[batch.id] = batch
        view = self._view(batch)
        if "errors" in batch.given:
            batch.state = "failed"
        return view

    def _problem(self, lines, bodies, size):
        if not 0 < len(bodies) == len(lines) <= 50_000 or size > 200e6:
            return {
                "code": "invalid_request",
                "message": "Too many requests, or a repeated custom_id.",
            }
        if any((line["method"], line["url"]) != ("POST", "/v1/responses") for line in lines):
            return {
                "code": "invalid_url",
                "message": "The URL does not match the batch's endpoint.",
            }
        if self._overflows(bodies):
            return {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
        return None

    def _overflows(self, bodies):
        queued = sum(len(batch.bodies) for batch in self.batches.values() if batch.open)
        return self.queue_limit is not None and queued + len(bodies) > self.queue_limit

    async def _list(self, request, api):
        batches = [b for b in self.batches.values() if b.api == api and not b.deleted]
        return self._page(request, [self._advanced(batch) for batch in batches])

    async def _look(self, request, api):
        return self._advanced(self._batch(request))

    async def _cancel(self, request, api):
        batch = self._batch(request)
        if not batch.open:
            raise Error(400 if api == "messages" else 409, None, "The batch has already ended.")
        batch.state = "canceling" if api == "messages" else "cancelling"
        return self._view(batch)

    async def _download(self, request, api):
        if api != "messages":
            return _found(self.files, request.match_info["id"])["content"]
        batch = self._batch(request)
        require(not batch.open, "The batch has no results yet.")
        return batch.results

    async def _delete(self, request, api):
        name = request.match_info["id"]
        if api != "messages":
            del self.files[_found(self.files, name)["id"]]
            return {"id": name, "object": "file", "deleted": True}
        batch = self._batch(request)
        require(not batch.open, "A batch cannot be deleted while it runs.")
        batch.deleted = True
        return {"id": name, "type": "message_batch_deleted"}

    def _batch(self, request):
        kept = {name: batch for name, batch in self.batches.items() if not batch.deleted}
        return _found(kept, request.match_info["id"])

    def _store(self, filename, purpose, content):
        name = f"file-{next(self._numbers)}"
        self.files[name] = {
            "id": name,
            "filename": filename,
            "purpose": purpose,
            "content": content,
        }
        return self.files[name]

    def _page(self, request, oldest_first):
        items = oldest_first[::-1]
        if after := request.query.get("after") or request.query.get("after_id"):
            items = items[[item["id"] for item in items].index(after) + 1 :]
        page = items[: min(int(request.query.get("limit", 20)), self.page_size)]
        ends = {"first_id": page[0]["id"], "last_id": page[-1]["id"]} if page else {}
        return {"object": "list", "data": page, "has_more": len(items) > len(page)} | ends

    def _advanced(self, batch):
        if batch.state in ("cancelling", "canceling"):
            self._end(batch, self.done_on_cancel, "canceled")
        elif batch.open and not self.hold:
            self._end(batch, None, "expired")
        elif batch.open:
            batch.state = "in_progress"
        return self._view(batch)

    def _end(self, batch, done, others):
        """Run the first `done` requests; the `others` are canceled or expired."""
        lines = []
        for number, custom_id in enumerate(batch.bodies):
            call, kind, result = None, others, None
            if done is None or number < done:
                try:
                    call = self.read(batch.api, batch.bodies[custom_id], batch.version)
                    call.mode, call.custom_id = "batch", custom_id
                    kind, result = "succeeded", self.run(call)
                except Error as error:
                    kind, result = "errored", error
            batch.counts[kind] += 1
            if not (call and self.omit and self.omit(call)):
                line = {"custom_id": custom_id} | _result(batch.api, kind, result)
                lines.append((kind, json.dumps(line, ensure_ascii=False).encode() + b"\n"))
        if self.shuffle:
            random.Random(batch.id).shuffle(lines)
        if batch.api == "messages":
            batch.state, batch.results = "ended", b"".join(line for _, line in lines)
            return
        for name, good in (("output", True), ("error", False)):
            if content := b"".join(line for kind, line in lines if (kind == "succeeded") == good):
                file = self._store(f"{batch.id}_{name}.jsonl", "batch_output", content)
                batch.given[f"{name}_file_id"] = file["id"]
        batch.state = (
            "cancelled"
            if others == "canceled"
            else "expired"
            if batch.counts[others]
            else "completed"
        )

    def _view(self, batch):
        size, counts = len(batch.bodies), batch.counts
        if batch.api != "messages":
            view = {
                "id": batch.id,
                "object": "batch",
                "status": batch.state,
                "created_at": int(batch.created),
            }
            good = counts["succeeded"]
            view["request_counts"] = {
                "total": size,
                "completed": good,
                "failed": counts.total() - good,
            }
            return view | batch.given | ({"errors": None} if batch.open else {})
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": batch.state,
            "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
            "expires_at": datetime.fromtimestamp(batch.created + DAY, UTC).isoformat(),
            "request_counts": {"processing": size * batch.open}
            | {kind: counts[kind] for kind in ("succeeded", "errored", "canceled", "expired")},
            # Behind a gateway this names another place, so a client that follows it gets a 404.
            "results_url": None if batch.open else f"{self.url}/elsewhere/{batch.id}",
        }


def _found(items, name):
    if name not in items:
        raise Error(404, None, f"{name} was not found.")
    return items[name]


def _described(file):
    described = {key: value for key, value in file.items() if key != "content"}
    return described | {
        "object": "file",
        "bytes": len(file["content"]),
        "created_at": 0,
        "status": "processed",
    }


def _result(api, kind, result):
    if api == "messages":
        if kind == "errored":
            return {"result": {"type": kind, "error": result.body(api)}}
        return {"result": {"type": kind} | ({"message": result} if result else {})}
    if kind == "succeeded":
        return {"response": {"status_code": 200, "body": result}, "error": None}
    if kind == "errored":
        body = result.body(api) if result.status else None
        return {"response": {"status_code": result.status, "body": body}, "error": None}
    code = "batch_expired" if kind == "expired" else "batch_cancelled"
    return {"response": None, "error": {"code": code, "message": "This request was not executed."}}
