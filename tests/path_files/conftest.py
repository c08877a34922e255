import pytest

from tests.path_files.support import sdk_for


@pytest.fixture
def sdk(api):
    with sdk_for(api) as client:
        yield client
