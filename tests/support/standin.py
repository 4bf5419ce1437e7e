import pytest


@pytest.fixture
def standin(monkeypatch):
    """A running stand-in that both providers point at. Give `standin.env` to other processes."""
    from testkit.standin import StandIn

    with StandIn() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
