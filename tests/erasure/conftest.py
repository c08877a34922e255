from typing import NamedTuple

import pytest

from tests.erasure.world import Worker
from tests.harness import Api, Deployment


class Running(NamedTuple):
    deployment: Deployment
    worker: Worker
    person: Api


@pytest.fixture(scope="session")
def running(servers, tmp_path_factory, request):
    """A deployment of its own, since its worker is paused and its tables are searched whole."""
    deployment = Deployment(servers, tmp_path_factory.mktemp("erasure"))
    request.addfinalizer(deployment.close)
    worker = Worker(deployment)
    deployment.start_api()
    return Running(deployment, worker, deployment.person())
