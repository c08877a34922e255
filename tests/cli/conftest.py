import pytest

from memfold_client import Memory


@pytest.fixture
def memory(api):
    with Memory("acme", url=api.url, api_key=api.key) as memory:
        yield memory


@pytest.fixture
def memfold(server, api):
    """Runs the command against an empty workspace of the shared server."""
    return lambda *arguments, check=True: server.cli(*arguments, check=check, url=api.url, api_key=api.key)
