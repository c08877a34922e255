import asyncio
from contextlib import AsyncExitStack

import pytest

from memfold.settings import Settings
from memfold.wiring import Servers, open_core


class InProcess:
    """A deployment's log inside the test's own process, for running one step of a worker at a time."""

    def __init__(self, deployment):
        self._runner, self._stack = asyncio.Runner(), AsyncExitStack()
        on = Servers(deployment.database_url, deployment.redis_url)
        core = self.run(self._stack.enter_async_context(open_core(Settings(**deployment.settings), on)))
        self.log, self.waker = core.log, core.waker

    def run(self, coroutine):
        return self._runner.run(coroutine)

    def close(self):
        self.run(self._stack.aclose())
        self._runner.close()


@pytest.fixture
def in_process(deploy):
    opened = []
    yield lambda deployment: opened.append(InProcess(deployment)) or opened[-1]
    for core in opened:
        core.close()
