import pytest

from tests.memory_files.support import sdk


@pytest.fixture
def client(api):
    with sdk(api) as client:
        yield client


@pytest.fixture
def rest(workerless):
    """A client of the server that has no worker: all but search must be right without one."""
    with workerless.workspace() as client:
        yield client
