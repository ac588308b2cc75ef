import pytest
from stub_server import StubServer


@pytest.fixture
def server():
    with StubServer() as server:
        yield server
