"""A private Postgres and Redis for a benchmark, and fresh deployments on them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from memfold.datadir import DataDir
from memfold.embedded import embedded_servers
from tests.harness import Deployment


class Stack:
    def __init__(self, servers: Any, folder: Path) -> None:
        self.servers = servers
        self.folder = folder

    @contextmanager
    def deployment(self, **settings: Any) -> Iterator[Deployment]:
        """An empty database, with no process started yet."""
        deployment = Deployment(self.servers, Path(tempfile.mkdtemp(dir=self.folder)), forked=False, **settings)
        try:
            yield deployment
        finally:
            deployment.close()


@contextmanager
def stack() -> Iterator[Stack]:
    with (
        tempfile.TemporaryDirectory(prefix="memfold-bench-") as folder,
        embedded_servers(DataDir(Path(folder) / "servers")) as servers,
    ):
        yield Stack(servers, Path(folder))
