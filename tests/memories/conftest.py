import pytest


@pytest.fixture
def person(server, api):
    """Signed in to the workspace of `api`."""
    return server.person(api.workspace)
