"""The processes of a run, restarted as they die. Only this process's own descendants are ever signalled."""

import asyncio
import re
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil
import psycopg

from bench.faults import sabotage
from bench.faults.history import Rule, Violation
from bench.faults.transport import Balancer, Endpoint
from memfold.embedded import EmbeddedServers
from tests.harness import MEMFOLD, Deployment, Process

POLL_SECONDS = 0.1
FAILED_STARTS = 30  # in a row. A process gives up if Postgres is down when it starts


class Service:
    """A process that is started again whenever it ends."""

    arguments: tuple[str, ...]
    announcement: str
    prefix: tuple[str, ...] = ()

    def __init__(self, cluster: "Cluster") -> None:
        self.is_up = False
        self._cluster = cluster
        self._process: Process

    async def keep_running(self) -> None:
        failures = 0
        while failures < FAILED_STARTS:
            self._process = process = self._cluster.deployment.spawn(
                [*self.prefix, *self._cluster.command, *self.arguments]
            )
            failures += 1
            while process.popen.poll() is None:
                if failures and await self._has_started(process):
                    self.is_up, failures = True, 0
                await asyncio.sleep(POLL_SECONDS)
            if self.is_up or "Traceback" in process.output:
                self._cluster.crashed(process)
                self._withdraw()
        raise RuntimeError(f"`memfold {self.arguments[0]}` does not start:\n{process.output}")

    async def _has_started(self, process: Process) -> bool:
        return bool(re.search(self.announcement, process.output))

    def _withdraw(self) -> None:
        self.is_up = False

    def kill(self) -> None:
        self._withdraw()
        self._process.popen.kill()

    def freeze(self, frozen: bool) -> None:
        self._process.popen.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)


class Worker(Service):
    arguments = ("worker",)
    announcement = "worker started"
    # It would take all the time it is given, to index the same busy files again after fewer writes.
    prefix = ("nice", "-n", "5")


class Api(Service):
    arguments = ("api", "--port", "0")
    announcement = r"Listening at http://(\S+):(\d+)\s"
    _endpoint: Endpoint | None = None

    async def _has_started(self, process: Process) -> bool:
        if address := re.search(self.announcement, process.output):
            endpoint = Endpoint(address[1], int(address[2]))
            with suppress(OSError, asyncio.IncompleteReadError):
                await endpoint.send(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
                self._endpoint = endpoint
                self._cluster.balancer.endpoints.append(endpoint)
        return self._endpoint is not None

    def _withdraw(self) -> None:
        """Before the port is free, so that no request goes to whoever takes it next."""
        super()._withdraw()
        if self._endpoint:
            self._cluster.balancer.endpoints.remove(self._endpoint)
            self._endpoint.close()
            self._endpoint = None


class Cluster:
    def __init__(self, servers: EmbeddedServers, deployment: Deployment, broken: Sequence[str]) -> None:
        self.deployment = deployment
        self.command = sabotage.command(broken) if broken else MEMFOLD
        self.balancer = Balancer()
        self.apis = [Api(self), Api(self)]
        self.workers = [Worker(self), Worker(self)]
        self.violations: list[Violation] = []
        self._servers = servers
        self._killed: set[psutil.Process] = set()

    async def keep_running(self) -> None:
        await asyncio.gather(self._revive(), *(service.keep_running() for service in self.apis + self.workers))

    async def _revive(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            await asyncio.to_thread(self._servers.revive)

    async def all_up(self) -> None:
        while not all(service.is_up for service in self.apis + self.workers):
            await asyncio.sleep(POLL_SECONDS)

    def crashed(self, process: Process) -> None:
        detail = f"{process.log.name} ends with status {process.popen.returncode}: {process.output[-600:]}"
        self.violations.append(Violation(Rule.CRASH, detail))

    async def server(self, program: str) -> psutil.Process:
        """The main process of the run's Postgres or Redis, once there is one."""
        while True:
            for child in set(psutil.Process().children()) - self._killed:
                with suppress(psutil.NoSuchProcess):
                    if child.name() == program and child.status() != psutil.STATUS_ZOMBIE:
                        return child
            await asyncio.sleep(POLL_SECONDS)

    async def kill_server(self, program: str) -> None:
        """With its children. It may still be recovering from the last time."""
        leader = await self.server(program)
        self._killed.add(leader)
        with suppress(psutil.NoSuchProcess):
            for process in [leader, *leader.children()]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    async def sql(self, query: str, parameters: Any = None) -> Any:
        """Waits out an outage."""
        while True:
            with suppress(psycopg.OperationalError):
                return await asyncio.to_thread(self.deployment.sql, query, parameters)
            await asyncio.sleep(2 * POLL_SECONDS)
