import pytest
from standin import StandIn
from standin.relay import Relays


@pytest.fixture
def server():
    with StandIn() as running:
        yield running


@pytest.fixture
def relays(server, tmp_path):
    return Relays(server, tmp_path / "relays")
