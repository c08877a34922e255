from typing import NamedTuple

import pytest

from tests.erasure.world import Worker
from tests.fake_llm import FakeLLM
from tests.harness import Api, Deployment


class Running(NamedTuple):
    deployment: Deployment
    worker: Worker
    person: Api


def start(servers, tmp_path_factory, request, **settings):
    """A deployment of its own, since its worker is paused and its tables are searched whole."""
    deployment = Deployment(servers, tmp_path_factory.mktemp("erasure"), **settings)
    request.addfinalizer(deployment.close)
    worker = Worker(deployment)
    deployment.start_api()
    return Running(deployment, worker, deployment.person())


@pytest.fixture(scope="session")
def running(servers, tmp_path_factory, request):
    return start(servers, tmp_path_factory, request)


@pytest.fixture(scope="session")
def llm():
    with FakeLLM() as llm:
        yield llm


@pytest.fixture(scope="session")
def running_with_model(servers, tmp_path_factory, request, llm):
    return start(servers, tmp_path_factory, request, llm_url=llm.url, llm_model="fake")
