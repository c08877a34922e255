import pytest

from memfold_client import Memory


@pytest.fixture
def memory(api):
    with Memory("company:acme", url=api.url, api_key=api.key) as memory:
        yield memory
