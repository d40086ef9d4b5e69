"""Keeping keys, passwords and home folders out of what is handed to others."""

import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from rubricate.study.model import Study

REMOVED = "REMOVED"
KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "HF_TOKEN")
NAME = r"(?:api[-_]?key|[-_]key|token|secret|password|passwd)"
# The first group of each is what comes before the secret.
PATTERNS = [
    r"(://[^\s/:@]*:)[^\s/]+(?=@)",
    rf"(?i)({NAME}[\"']?\]?\s*(?::\s*str\s*)?[=:]\s*[\"'])[^\s\"']+(?=[\"'])",
    rf"(?i)(--[\w-]*{NAME}[ =]+[\"']?|[?&](?:key|sig|[\w-]*{NAME})=)[^\s\"'&$]+",
    r"([A-Z_]*(?:KEY|TOKEN|SECRET|PASSWORD)=)[^\s\"'$]+",
    r"(Bearer )[\w.~+/=-]{8,}",
    r"()\b(?:sk-|hf_|gsk_|xai-|AIza)[\w-]{16,}",
]


class Scrubber:
    def __init__(self, study: Study) -> None:
        providers = study.config.providers.values()
        variables = [*KEY_VARIABLES, *(provider.api_key_env_var or "" for provider in providers)]
        found = [os.environ.get(name, "").strip() for name in variables]
        for address in (urlsplit(provider.base_url or "") for provider in providers):
            found += [address.password or "", unquote(address.password or "")]
            found += [value for name, value in parse_qsl(address.query) if "version" not in name]
        # A server that wants no key is often given a word, which any text may hold.
        self.secrets = {
            text for text in found if len(text) >= (8 if re.search(r"\d", text) else 14)
        }
        own = f"{re.escape(str(Path.home()))}|" * (Path.home() != Path.home().parent)
        self.home = re.compile(rf"(?<![\w-])(?:{own}/(?:home|Users)/[\w.-]+)(?![\w-])")

    def __call__(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, REMOVED)
        for pattern in PATTERNS:
            text = re.sub(pattern, rf"\1{REMOVED}", text)
        return self.home.sub("~", text)
