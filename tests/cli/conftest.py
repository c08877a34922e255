import pytest


@pytest.fixture
def memfold(server, api):
    """Runs the command against an empty workspace of the shared server."""
    return lambda *arguments, check=True: server.cli(*arguments, check=check, url=api.url, api_key=api.key)
