import pytest

from memfold_client import Memory
from tests.sync.support import Side


@pytest.fixture
def api(workerless):
    """Syncing needs no worker."""
    with workerless.workspace() as client:
        yield client


@pytest.fixture
def memory(api):
    with Memory("ann", url=api.url, api_key=api.key) as memory:
        yield memory


@pytest.fixture
def one(memory, tmp_path):
    return Side(memory, tmp_path / "one")


@pytest.fixture
def two(memory, tmp_path):
    return Side(memory, tmp_path / "two")
