"""The faults, and when each strikes."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import psutil
from redis import Redis, RedisError

from bench.faults.cluster import POLL_SECONDS, Cluster, Worker
from events.store.pending import LEASE_SECONDS
from tests.harness import MEMFOLD, Process

Leases = dict[Any, Any]  # the time at which each runs out

FREEZES = 10  # tries at catching a worker in the middle of a task
REPLAY_STARTS = 50
GIVE_UP_SECONDS = 60


class Faults:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.struck: Counter[str] = Counter()
        self.resumed_after: list[float] = []  # seconds, for each kill that stranded a task
        self.replays = 0
        self._cluster = cluster
        self._rng = random.Random(f"{seed} faults")
        self._watching: list[asyncio.Task[None]] = []
        self._replaying = asyncio.Lock()
        self._workers_turn = asyncio.Lock()  # one is always left: with none, no task could resume
        # With their shares of a long run. The slowest come first, so that a short run overlaps them with the rest.
        self.kinds: dict[str, tuple[Callable[[], Awaitable[None]], int]] = {
            "replay killed": (self._kill_replay, 1),
            "worker killed": (self._kill_worker, 9),
            "worker paused": (self._pause_worker, 2),
            "API killed": (self._kill_api, 11),
            "Postgres killed": (lambda: cluster.kill_server("postgres"), 5),
            "Redis killed": (lambda: cluster.kill_server("redis-server"), 9),
            "Postgres backend killed": (self._kill_backend, 2),
            "Redis emptied": (self._empty_redis, 11),
        }

    def plan(self, count: int) -> list[str]:
        """One of each kind, then rounds in which each has its share."""
        names = list(self.kinds)
        while len(names) < count:
            round_ = [name for name, (_, share) in self.kinds.items() for _ in range(share)]
            names += self._rng.sample(round_, len(round_))
        return names[:count]

    async def run(self, count: int, progress: Callable[[], float]) -> None:
        """Spread faults over the writes. None waits for the cluster to recover from the one before."""

        async def strike(name: str) -> None:
            await self.kinds[name][0]()
            self.struck[name] += 1

        async with asyncio.TaskGroup() as group:
            for number, name in enumerate(self.plan(count), 1):
                while progress() < number / (count + 1):
                    await asyncio.sleep(self._rng.uniform(0, POLL_SECONDS))
                group.create_task(strike(name))

    async def resumptions(self) -> None:
        await asyncio.gather(*self._watching)

    async def _kill_api(self) -> None:
        while not (up := [api for api in self._cluster.apis if api.is_up]):
            await asyncio.sleep(POLL_SECONDS)
        self._rng.choice(up).kill()

    async def _kill_worker(self) -> None:
        async with self._workers_turn:
            worker, since, leases = await self._freeze_in_mid_task()
            worker.kill()
            self._watching.append(asyncio.create_task(self._time_resumption(since, leases)))

    async def _pause_worker(self) -> None:
        async with self._workers_turn:
            await self.resumptions()  # its locks would hold up the other worker, and be timed as a slow resumption
            worker, _, _ = await self._freeze_in_mid_task()
            await asyncio.sleep(LEASE_SECONDS + self._rng.uniform(1, 12))
            worker.freeze(False)

    async def _freeze_in_mid_task(self) -> tuple[Worker, float, Leases]:
        """Leases do not name their workers. The frozen one's are among those that are new and then stand still."""
        while not all(worker.is_up for worker in self._cluster.workers):
            await asyncio.sleep(POLL_SECONDS)
        for tries_left in reversed(range(FREEZES)):
            before = await self._leases()
            await asyncio.sleep(self._rng.uniform(0.1, 0.3))
            worker = self._rng.choice(self._cluster.workers)
            worker.freeze(True)
            since, held = time.monotonic(), await self._leases()
            await asyncio.sleep(0.5)
            still = dict(held.items() & (await self._leases()).items())
            if still.keys() - before.keys() or not tries_left:
                break
            worker.freeze(False)
        return worker, since, still

    async def _leases(self) -> Leases:
        query = "SELECT lease, max(due_at) FROM pending WHERE lease IS NOT NULL AND lane <> 'project' GROUP BY lease"
        return dict(await self._cluster.sql(query))

    async def _time_resumption(self, since: float, leases: Leases) -> None:
        """Until the last stream that was leased at the kill has been taken over. A renewed lease is a live worker's."""
        stranded = False
        while leases and time.monotonic() - since < GIVE_UP_SECONDS:
            await asyncio.sleep(0.5)
            leases = dict(leases.items() & (await self._leases()).items())
            stranded |= bool(leases) and time.monotonic() - since > LEASE_SECONDS / 2
        if stranded:
            self.resumed_after.append(time.monotonic() - since)

    async def _kill_backend(self) -> None:
        """Postgres then ends every other session, and recovers by itself."""
        query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        while True:
            serving = {pid for (pid,) in await self._cluster.sql(query)}
            with suppress(psutil.NoSuchProcess):
                children = (await self._cluster.server("postgres")).children()
                if backends := [child for child in children if child.pid in serving]:
                    return self._rng.choice(backends).kill()
            await asyncio.sleep(POLL_SECONDS)

    async def _empty_redis(self) -> None:
        while True:
            with suppress(RedisError), Redis.from_url(self._cluster.deployment.redis_url) as redis:
                await asyncio.to_thread(redis.flushall)
                return
            await asyncio.sleep(POLL_SECONDS)

    async def _kill_replay(self) -> None:
        """Kill `memfold replay` while it builds, then run it until it has swapped. Other faults may end it too."""
        async with self._replaying:
            killed = False
            for _ in range(REPLAY_STARTS):
                replay = self._cluster.deployment.spawn([*MEMFOLD, "replay"])
                killed = killed or await self._kill_once_building(replay)
                while replay.popen.poll() is None:
                    await asyncio.sleep(POLL_SECONDS)
                if "Traceback" in replay.output:
                    self._cluster.crashed(replay)
                self.replays += replay.popen.returncode == 0
                if killed and replay.popen.returncode == 0:
                    return
            self._cluster.crashed(replay)

    async def _kill_once_building(self, replay: Process) -> bool:
        while replay.popen.poll() is None:
            if await self._cluster.sql("SELECT 1 FROM pg_namespace WHERE nspname = 'search_next'"):
                await asyncio.sleep(self._rng.uniform(0, 1))
                replay.popen.kill()
                return await asyncio.to_thread(replay.popen.wait) < 0
            await asyncio.sleep(2 * POLL_SECONDS)
        return False
