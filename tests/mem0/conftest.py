import pytest

from tests.mem0 import clients


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    return clients.python_package(tmp_path_factory.mktemp("mem0"))


@pytest.fixture
def connect(package):
    """Makes PyPI's unmodified client for the key of one of the harness's clients."""
    made = []

    def make(api):
        made.append(package.MemoryClient(api_key=api.key, host=api.url + "/mem0"))
        return made[-1]

    yield make
    for client in made:
        client.client.close()


@pytest.fixture
def mem0(connect, api):
    return connect(api)


@pytest.fixture
def person(server, api):
    return server.person(api.workspace)
