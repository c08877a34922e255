from uuid import uuid4

import pytest

from tests.accounts.support import PASSWORD
from tests.harness import Deployment


@pytest.fixture(scope="session")
def hosted(servers, tmp_path_factory):
    """Anyone may sign up, and nobody has claimed the default account."""
    deployment = Deployment(servers, tmp_path_factory.mktemp("hosted"), open_signup=True)
    deployment.start_api()
    yield deployment
    deployment.close()


@pytest.fixture
def owner(hosted):
    """Signed in to a new account."""
    client = hosted.stranger()
    client.email = f"{uuid4().hex}@example.com"
    client.v2("account/sign-up", email=client.email, password=PASSWORD)
    client.send_csrf_token()
    return client


@pytest.fixture
def master(hosted, owner):
    client = hosted.client(owner.v2("account/master-key")["key"])
    [workspace] = client.v2("workspaces/list")["items"]
    client.workspace = workspace["workspace_id"]
    return client
