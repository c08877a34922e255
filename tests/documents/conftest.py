import pytest

from tests.memory_files.support import sdk


@pytest.fixture
def client(api):
    with sdk(api) as client:
        yield client
