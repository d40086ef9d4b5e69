import pytest
from standin import StandIn


@pytest.fixture
def server(monkeypatch):
    """A stand-in, which is also where a provider without `base_url` ends up."""
    with StandIn() as server:
        for vendor in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{vendor}_API_KEY", f"secret-of-{vendor.lower()}")
            monkeypatch.setenv(f"{vendor}_BASE_URL", server.url)
        yield server
