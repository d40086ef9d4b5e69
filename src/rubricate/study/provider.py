"""The settings of one provider."""

import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from rubricate.study.document import JsonObject, Section
from rubricate.study.resources import Resources

Kind = Literal["openai", "anthropic", "openai_compatible", "local", "python"]
Execution = Literal["sync", "batch"]

DEFAULT_LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
SET_BY_US = {
    "openai": {"input", "instructions", "max_output_tokens", "background"},
    "anthropic": {"max_tokens", "messages", "system"},
    "openai_compatible": {"max_tokens", "max_completion_tokens", "messages", "response_format"},
}
HOLD_SECRETS = {"api_key", "headers", "extra_headers", "default_headers"}
HIGHEST = {"top_p": 1, "temperature": 2}


def without_secrets(text: str) -> str:
    """Strip the user, password and query from every web address in `text`."""
    text = re.sub(r"(?i)(https?://)[^\s\"']*@", r"\1", text)
    return re.sub(r"(?i)(https?://[^\s?\"']*)\?[^\s\"',}]*", r"\1", text)


class Provider(Section):
    """A model, and how to reach it."""

    kind: Kind
    """By default the provider's name."""
    model: str = ""
    """The model's name. For `local`, an ONNX sentence model on Hugging Face, or a folder."""
    base_url: str | None = None
    """The server's address, such as `http://localhost:11434/v1`."""
    serve: str | None = None
    """In place of `base_url`: a shell command that serves `${model}` on 127.0.0.1 at `${port}`.
    It runs in the config's folder, while answers are missing. Its calls are free."""
    startup_seconds: PositiveFloat = 1800
    """How long to wait for that server to be ready."""
    resources: Resources | None = None
    """What a job needs on a cluster. With it, any provider is asked from a compute node."""
    api_key_env_var: str | None = None
    """The environment variable that holds the key. By default `OPENAI_API_KEY` or
    `ANTHROPIC_API_KEY` for those kinds, and no key otherwise."""
    function: str | None = None
    """For `python`: `FILE.py:NAME`."""
    identity: str | None = None
    """Stands for the address or source file in the fingerprint. Set it if a server moves."""
    options: JsonObject = {}
    """Added to the top level of each request, such as `temperature`."""
    max_concurrency: PositiveInt | None = None
    """The most calls in flight. By default 512 for `openai` and `anthropic`, 64 for a server,
    16 for an async function and 1 for a plain one."""
    timeout_seconds: PositiveFloat = 900
    """How long to wait for one reply."""
    poll_seconds: PositiveFloat = 60
    """The longest pause between two looks at an open batch."""
    max_requests_per_batch: PositiveInt | None = None
    """Requests in a segment. By default the provider's limit."""
    max_batch_bytes: PositiveInt | None = None
    """Bytes in a segment. By default the provider's limit."""
    input_price_per_million: NonNegativeFloat | None = None
    """US dollars for a million input tokens in a batch."""
    output_price_per_million: NonNegativeFloat | None = None
    """US dollars for a million output tokens in a batch."""
    sync_input_price_per_million: NonNegativeFloat | None = None
    """US dollars for a million input tokens, live. Set 0 for your own server."""
    sync_output_price_per_million: NonNegativeFloat | None = None
    """US dollars for a million output tokens, live. Set 0 for your own server."""

    @property
    def has_batches(self) -> bool:
        return self.kind in ("openai", "anthropic")

    def is_free(self, execution: Execution) -> bool:
        prices = self.prices(execution)
        return not any(prices) if prices else self.kind in ("local", "python") or bool(self.serve)

    @property
    def is_remote(self) -> bool:
        if not self.base_url:
            return self.has_batches
        return urlsplit(self.base_url).hostname not in ("localhost", "127.0.0.1", "::1")

    @property
    def address(self) -> str | None:
        """`base_url` as it may be shown and stored."""
        return self.base_url and without_secrets(self.base_url).rstrip("/")

    def public(self) -> dict[str, Any]:
        return self.model_dump() | {"base_url": self.address}

    def prices(self, execution: Execution) -> tuple[float, float] | None:
        """The configured prices of input and output, if any."""
        prefix = "sync_" if execution == "sync" else ""
        pair = [getattr(self, f"{prefix}{side}_price_per_million") for side in ("input", "output")]
        if pair.count(None) == 1:
            raise ValueError(
                f"set {prefix}input_price_per_million and {prefix}output_price_per_million "
                "together."
            )
        return None if None in pair else (pair[0], pair[1])

    def option_problems(self, options: dict[str, Any]) -> list[str]:
        reserved = SET_BY_US[self.kind] | {"model", "stream"} if self.kind in SET_BY_US else set()
        found = [
            f'rubricate sets "{key}" itself. Remove it; the limit on a reply is '
            "task.max_output_tokens."
            for key in sorted(reserved & options.keys())
        ]
        found += [
            f'"{key}" would be stored and sent as part of each request. Remove it, and name the '
            "key's environment variable in api_key_env_var."
            for key in sorted(HOLD_SECRETS & options.keys())
        ]
        for key, highest in HIGHEST.items():
            value = options.get(key)
            in_range = isinstance(value, int | float) and 0 <= value <= highest
            if reserved and value is not None and not in_range:
                found.append(f'{key} must be a number from 0 to {highest}, not "{value}".')
        return found

    def _check_serve(self, command: str) -> None:
        if self.kind != "openai_compatible":
            raise ValueError("`serve` goes with `kind: openai_compatible`.")
        if self.base_url:
            raise ValueError("a server that rubricate starts gets its own port. Remove base_url.")
        if not re.search(r"\$(\{port\}|port\b)", command):
            raise ValueError("`serve` must tell the server its port, as in: --port ${port}")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "local":
            self.model = self.model or DEFAULT_LOCAL_MODEL
        elif self.kind == "python":
            if not re.fullmatch(r".+\.py:\w+", self.function or ""):
                raise ValueError('name the function to call, as in function: "coder.py:answer".')
        elif not self.model:
            raise ValueError("name the model, with `model:`.")
        if self.serve:
            self._check_serve(self.serve)
        elif self.kind == "openai_compatible" and not self.base_url:
            raise ValueError(
                "give the server's address, as in base_url: http://localhost:8000/v1, or the "
                "command that starts it, with `serve:`."
            )
        if self.base_url and not _is_web_address(self.base_url):
            raise ValueError("base_url must be a web address, such as http://localhost:8000/v1.")
        if self.api_key_env_var and not self.api_key_env_var.isidentifier():
            raise ValueError("api_key_env_var takes the name of a variable, never the key itself.")
        self.prices("sync")
        self.prices("batch")
        return self


def _is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
