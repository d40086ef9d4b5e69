"""Where a provider is, and the secrets that open it."""

import os
import re
from base64 import b64encode
from functools import cached_property
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from rubricate.providers.base import Fault
from rubricate.study.provider import Provider, without_secrets

VENDORS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
OPENAI_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
MOST_PORTS = 65535
PROXY = re.compile(
    r"((?P<scheme>https?|socks4a?|socks5h?)://|(?!.*://))((?P<login>.*)@)?"
    r"(?P<host>([\w.-]+|\[[\da-f:.]+\])(:(?P<port>\d+))?)/*",
    re.ASCII | re.IGNORECASE,
)


class Endpoint:
    """Reads the environment, once. A missing key raises `Fault`."""

    def __init__(self, provider: Provider) -> None:
        kind = provider.kind
        variable = f"{kind.upper()}_BASE_URL"
        address = urlsplit(provider.base_url or os.environ.get(variable) or VENDORS[kind])
        if address.scheme not in ("http", "https") or not address.hostname:
            raise Fault("setup", f"{variable} must be a web address. Correct it, or unset it.")
        host = address.netloc.rpartition("@")[2]
        path = address.path.rstrip("/")
        if kind == "anthropic":
            path = path.removesuffix("/v1")
        self.url = f"{address.scheme}://{host}{path}"
        """Without user, password and query."""
        self.query = dict(parse_qsl(address.query))
        self.timeout = provider.timeout_seconds
        self.key = _key(provider)
        self.headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        secrets = [self.key, address.password, unquote(address.password or "")]
        if address.username or address.password:
            # There is one Authorization header, and the SDKs also give it to the address.
            login = f"{unquote(address.username or '')}:{unquote(address.password or '')}"
            secrets.append(b64encode(login.encode()).decode())
            self.headers["Authorization"] = f"Basic {secrets[-1]}"
        if kind == "openai":
            account = {name: _header_value(source) for name, source in OPENAI_ACCOUNT.items()}
            self.headers |= {name: value for name, value in account.items() if value}
        known = sorted(filter(None, [*secrets, *self.query.values()]), key=len, reverse=True)
        # A short dummy key, such as "x", must not eat parts of words.
        patterns = [re.escape(s) if len(s) >= 8 else rf"(?<!\w){re.escape(s)}(?!\w)" for s in known]
        self._secrets = re.compile("|".join([*patterns, r"\bsk-[\w*-]{6,}"]))

    @cached_property
    def proxy(self) -> str | None:
        """One that cannot be used raises `Fault`, since the client would go around it."""
        address, proxies = urlsplit(self.url), getproxies()
        name = address.scheme if address.scheme in proxies else "all"
        if name not in proxies or proxy_bypass(address.netloc):
            return None
        parts = PROXY.fullmatch(proxies[name].strip())
        if not parts or int(parts["port"] or 0) > MOST_PORTS:
            raise Fault(
                "setup",
                f"{name.upper()}_PROXY is not an address such as http://proxy.example.org:3128 or "
                "socks5://localhost:1080. Correct it, or unset it.",
            )
        scheme, login, host = parts.group("scheme", "login", "host")
        login = f"{quote(unquote(login), safe=':')}@" if login else ""
        return f"{(scheme or 'http').lower()}://{login}{host}"

    def redact(self, text: str) -> str:
        return without_secrets(self._secrets.sub("[hidden]", text))


def _key(provider: Provider) -> str:
    default = f"{provider.kind.upper()}_API_KEY" if provider.kind in VENDORS else None
    variable = provider.api_key_env_var or default
    if variable is None:
        return ""
    if not (key := _header_value(variable)):
        raise Fault("setup", f"{variable} is not set. Set it to your key: export {variable}=...")
    return key


def _header_value(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise Fault("setup", f"{variable} holds a character that cannot be sent. Copy it again.")
    return value
