import pytest

from tests.fake_llm import FakeLLM
from tests.harness import Deployment


@pytest.fixture(scope="package")
def provider():
    with FakeLLM() as fake:
        yield fake


@pytest.fixture(scope="package")
def server(servers, provider, tmp_path_factory):
    """In this package the `api` and `person` fixtures talk to a server that has a language model."""
    settings = {"llm_url": provider.url, "llm_model": "small", "llm_timeout_seconds": 1.5, "metrics_token": "metrics"}
    deployment = Deployment(servers, tmp_path_factory.mktemp("llm"), **settings)
    deployment.start_worker()
    deployment.start_api()
    yield deployment
    deployment.close()


@pytest.fixture
def llm(server, provider):
    yield provider
    server.sql("DELETE FROM undistilled; DELETE FROM model_outage")
    provider.reset()


@pytest.fixture
def person(server, api):
    return server.person(api.workspace)
