import shutil

import pytest

from memfold.datadir import DataDir
from memfold.embedded import embedded_servers
from tests.embedded.support import Holder


@pytest.fixture(scope="session")
def stopped_folder(tmp_path_factory):
    folder = DataDir(tmp_path_factory.mktemp("stopped"))
    with embedded_servers(folder, redis=False):
        pass
    return folder


@pytest.fixture
def folder(stopped_folder, tmp_path):
    """A data folder with a cluster in it. Copying one is quicker than making one."""
    shutil.copytree(stopped_folder.path, tmp_path / "data")
    yield DataDir(tmp_path / "data")
    shutil.rmtree(tmp_path / "data", ignore_errors=True)


@pytest.fixture
def hold():
    """Start commands that use a folder's servers, and see them out after the test."""
    holders = []

    def start(path, **options):
        holders.append(Holder(path, **options))
        return holders[-1]

    yield start
    for holder in holders:
        if holder.process.returncode is None:
            holder.leave()
