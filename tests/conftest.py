"""Most tests share one running server and take a workspace of their own. Starting processes is what costs time."""

import pytest

from memfold.datadir import DataDir
from memfold.embedded import embedded_servers
from projections.search.embedding import INT8_FILES, hub_file
from tests.harness import Deployment
from tests.receiver import ALLOWED


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """A private Postgres and Redis."""
    for file in INT8_FILES:  # a server would answer by keywords while it downloaded them
        hub_file(*file)
    with embedded_servers(DataDir(tmp_path_factory.mktemp("servers"))) as running:
        yield running


@pytest.fixture(scope="session")
def server(servers, tmp_path_factory):
    """One API process and one worker, with default settings, except that webhooks may go to loopback."""
    deployment = Deployment(servers, tmp_path_factory.mktemp("server"), **ALLOWED)
    deployment.start_worker()
    deployment.start_api()
    yield deployment
    deployment.close()


@pytest.fixture(scope="session")
def workerless(servers, tmp_path_factory):
    """One API process and no worker."""
    deployment = Deployment(servers, tmp_path_factory.mktemp("workerless"))
    deployment.start_api()
    yield deployment
    deployment.close()


@pytest.fixture
def api(server):
    """A client with every verb in an empty workspace of the shared server."""
    with server.workspace() as client:
        yield client


@pytest.fixture
def deploy(servers, tmp_path_factory):
    """Makes deployments with settings of their own and no processes yet."""
    made = []

    def make(**settings):
        made.append(Deployment(servers, tmp_path_factory.mktemp("deployment"), **settings))
        return made[-1]

    yield make
    for deployment in made:
        deployment.close()
