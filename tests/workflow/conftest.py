import pytest
from standin import StandIn


@pytest.fixture
def server():
    with StandIn() as running:
        yield running
