import httpx
import pytest
from geniffy import Geniffy


def sdk_for(api):
    """The vendor's client, unmodified, on the same server and key."""
    return Geniffy(api.key, base_url=api.url, http_client=httpx.Client(timeout=90, trust_env=False))


@pytest.fixture
def sdk(api):
    with sdk_for(api) as client:
        yield client


@pytest.fixture
def idle_api(workerless):
    """For what needs no learning, or would keep the shared worker busy for long."""
    with workerless.workspace() as client:
        yield client


@pytest.fixture
def idle_sdk(idle_api):
    with sdk_for(idle_api) as client:
        yield client
