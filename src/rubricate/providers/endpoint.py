"""Where a provider is, and the secrets that open it."""

import os
import re
from base64 import b64encode
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from rubricate.providers.base import Fault
from rubricate.study.provider import Provider, without_secrets

VENDORS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
OPENAI_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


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
        self.proxy = _proxy(address.scheme, host)
        self.headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        secrets = [self.key, address.password, unquote(address.password or "")]
        if address.username or address.password:
            # There is one Authorization header, and the SDKs also give it to the address.
            login = f"{unquote(address.username or '')}:{unquote(address.password or '')}"
            secrets.append(b64encode(login.encode()).decode())
            self.headers["Authorization"] = f"Basic {secrets[-1]}"
        if kind == "openai":
            account = {name: os.environ.get(source) for name, source in OPENAI_ACCOUNT.items()}
            self.headers |= {name: value for name, value in account.items() if value}
        known = sorted(filter(None, [*secrets, *self.query.values()]), key=len, reverse=True)
        # A short dummy key, such as "x", must not eat parts of words.
        patterns = [re.escape(s) if len(s) >= 8 else rf"(?<!\w){re.escape(s)}(?!\w)" for s in known]
        self._secrets = re.compile("|".join([*patterns, r"\bsk-[\w*-]{6,}"]))

    def redact(self, text: str) -> str:
        return without_secrets(self._secrets.sub("[hidden]", text))


def _key(provider: Provider) -> str:
    default = f"{provider.kind.upper()}_API_KEY" if provider.kind in VENDORS else None
    variable = provider.api_key_env_var or default
    if variable is None:
        return ""
    key = os.environ.get(variable, "").strip()
    if not key:
        raise Fault("setup", f"{variable} is not set. Set it to your key: export {variable}=...")
    if not (key.isascii() and key.isprintable()):
        raise Fault("setup", f"{variable} holds a character that no key has. Copy the key again.")
    return key


def _proxy(scheme: str, host: str) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
