"""The models behind the server, and the bill for using them."""

import json
import math

from standin.answers import default_answer
from standin.calls import Error, Say, require
from standin.formats import explicit_caching, read_request, write_reply

FILE_TOKENS = 100


def tokens(text):
    return math.ceil(len(text) / 4)


class Account:
    answer = None
    models = None
    context = None
    credit = None

    def __init__(self):
        self.bill = []
        self.calls = []
        self._cached = set()

    def read(self, api, body, version):
        try:
            call = read_request(api, body, version)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise Error(400, None, f"Malformed request: {error!r}") from error
        if self.models is not None and call.model not in self.models:
            code = None if api == "messages" else "model_not_found"
            raise Error(404, code, f"The model `{call.model}` does not exist.")
        return call

    def need_credit(self, api):
        if self.credit is not None and self.credit <= 0:
            if api == "messages":
                raise Error(400, None, "Your credit balance is too low to access the API.")
            raise Error(429, "credit_balance_exhausted", "You have no credits remaining.")

    def run(self, call):
        """Bill the call and return its reply, or raise an `Error`."""
        self.calls.append(call)
        self.need_credit(call.api)
        prompt = call.system + call.user + (json.dumps(call.schema) if call.schema else "")
        sent = tokens(prompt) + FILE_TOKENS * len(call.files)
        code = {"chat": "exceed_context_size_error", "responses": "context_length_exceeded"}
        require(
            sent <= (self.context or sent), f"prompt is too long: {sent} tokens", code.get(call.api)
        )
        said = self._said(call)
        call.text = said.text
        call.usage = {"input": sent, "output": tokens(said.text)} | self._caching(call)
        self.bill.append(call)
        if self.credit is not None:
            self.credit -= 1
        return write_reply(call, said.ending, len(self.bill))

    def _said(self, call):
        said = self.answer(call) if self.answer else None
        if isinstance(said, Error):
            raise said.with_traceback(None)
        said = default_answer(call) if said is None else said
        if not isinstance(said, Say):
            said = Say(said if isinstance(said, str) else json.dumps(said, ensure_ascii=False))
        return (
            Say(said.text[: call.limit * 4], "truncated")
            if tokens(said.text) > call.limit
            else said
        )

    def _caching(self, call):
        prefix = call.marked
        implicit = call.body.get("prompt_cache_options", {}).get("mode") != "explicit"
        if call.api == "responses" and explicit_caching(call.model) and implicit:
            prefix = call.system + call.user
        usage = {"cache_read": 0, "cache_write": 0}
        shortest = 1024 if call.api != "messages" else 4096 if "haiku-4-5" in call.model else 512
        if tokens(prefix) >= shortest:
            key = call.model, prefix
            usage["cache_read" if key in self._cached else "cache_write"] = tokens(prefix)
            self._cached.add(key)
        return usage
