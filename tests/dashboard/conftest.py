import pytest

from tests.dashboard.browser import browser, tab, visit
from tests.dashboard.support import Pages

__all__ = ["browser", "tab", "visit"]


@pytest.fixture(scope="session")
def owner(server):
    """Signing in is slow by design, so these tests share one session."""
    return server.person()


@pytest.fixture
def person(owner, api):
    owner.headers["X-Workspace-Id"] = str(api.workspace)
    return owner


@pytest.fixture
def pages(person, api):
    return Pages(person, api.workspace)
