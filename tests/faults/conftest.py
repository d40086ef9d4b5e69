import pytest
from standin import StandIn
from studies import KEY

from rubricate.dispatch import blame, desk
from rubricate.steps import answer


@pytest.fixture
def server():
    with StandIn() as running:
        yield running


@pytest.fixture(autouse=True)
def _keys_and_short_pauses(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    for module, name, value in [
        (answer, "FIRST_PAUSE", 0.01),
        (desk, "PAUSES", (0, 0, 0, 0)),
        (desk, "GRACE_SECONDS", (0.05, 0.05)),
        (blame, "FIRST_PAUSE", 0.002),
        (blame, "LONGEST_PAUSE", 0.02),
        (blame, "PATIENCE_AT_START", 0.5),
        (blame, "PATIENCE", 1),
    ]:
        monkeypatch.setattr(module, name, value)
