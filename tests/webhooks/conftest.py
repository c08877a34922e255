import pytest

from tests.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def api(api, server):
    """Its webhooks go before their receivers' ports can be given to anything else."""
    yield api
    server.sql("DELETE FROM webhooks WHERE workspace = %s", (api.workspace,))
