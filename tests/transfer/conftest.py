from types import SimpleNamespace

import pytest

from tests.transfer.support import export, fill


@pytest.fixture(scope="session")
def full(server):
    """A workspace that tests only read, and a person's export of it."""
    key = server.workspace()
    ids, person = fill(server, key), server.person(key.workspace)
    return SimpleNamespace(key=key, person=person, ids=ids, file=export(person))


@pytest.fixture
def person(server, full, api):
    """In the empty workspace. It borrows a session, as signing in is slow by design."""
    client = server.stranger()
    client.cookies, client.headers = full.person.cookies, {**full.person.headers, "x-workspace-id": str(api.workspace)}
    return client
