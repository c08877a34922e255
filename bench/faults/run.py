"""One run: load and faults, then quiet, then every check."""

import asyncio
import statistics
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import psycopg

from bench.faults import checking
from bench.faults.client import Key, Shared
from bench.faults.cluster import Cluster
from bench.faults.erasures import SUBJECT_PREFIX
from bench.faults.faults import Faults
from bench.faults.history import Envelope, Outcome, Rule, Violation, Write
from bench.faults.items import KEYS
from bench.faults.workload import Workload
from events.domain.access import Verb
from events.identity import keys
from events.store.database import rows
from tests import canaries
from tests.harness import MEMFOLD

RESUME_SECONDS = 30
STALL_SECONDS = 90  # without progress, after which the run stops waiting
REPORT_SECONDS = 30

ENVELOPES = f"""
SELECT stream::text, e.seq, e.version, task::text, principal,
    CASE WHEN kind <> 'fact' AND type <> 'learned' THEN split_part(s.subject, ':', 2) END
FROM events e JOIN streams s USING (workspace, stream)
WHERE NOT starts_with(s.subject, 'user:{SUBJECT_PREFIX}') ORDER BY e.stream, e.seq
"""
FEED_FAULTS = """
SELECT (SELECT coalesce(max(position), 0) - count(*) FROM feed),
    (SELECT count(*) FROM events e WHERE NOT EXISTS (
        SELECT FROM feed f WHERE (f.workspace, f.stream, f.seq) = (e.workspace, e.stream, e.seq)))
"""


@dataclass
class Result:
    figures: dict[str, int | float | None]
    violations: list[Violation]


async def make_keys(database_url: str) -> list[Key]:
    async with await psycopg.AsyncConnection.connect(database_url) as conn:
        [(account, workspace)] = await rows(conn, "SELECT account, id FROM workspaces")
        limits = keys.Limits(frozenset(Verb))
        made = [await keys.create(conn, account, workspace, "fault run", limits) for _ in range(KEYS)]
    return [Key(secret, f"key:{key.id}") for key, secret in made]


async def run(cluster: Cluster, *, writes: int, faults: int, seed: int) -> Result:
    async with asyncio.TaskGroup() as group:
        supervising = group.create_task(cluster.keep_running())
        await cluster.all_up()
        shared = Shared(cluster.balancer, await make_keys(cluster.deployment.database_url), cluster.violations)
        result = await Run(cluster, shared, seed).complete(writes, faults)
        supervising.cancel()
    return result


class Run:
    def __init__(self, cluster: Cluster, shared: Shared, seed: int) -> None:
        self._cluster = cluster
        self._shared = shared
        self._workload = Workload(shared, seed)
        self._faults = Faults(cluster, seed)
        self._started = time.monotonic()

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    async def complete(self, writes: int, faults: int) -> Result:
        await self._load(writes, faults)
        load_seconds = self._seconds
        self._say("waiting for the workers")
        # No write that a client gave up on can land after this, and the last reads come from cold caches.
        await self._cluster.all_up()
        for api in self._cluster.apis:
            api.kill()
        await asyncio.gather(self._cluster.all_up(), self._faults.resumptions(), self._drain())

        self._say("checking")
        verify = self._cluster.deployment.spawn([*MEMFOLD, "verify"])
        procedures = await self._workload.procedure_names()
        await self._workload.read_everything()
        log = [Envelope(*row) for row in await self._cluster.sql(ENVELOPES)]
        log = [envelope._replace(item=procedures.get(envelope.stream, envelope.item)) for envelope in log]
        histories = [item.history for item in self._workload.items]
        sent = [write for history in histories for write in history.writes]
        violations = [*checking.check(histories, log), *[found async for found in self._check_pipeline(sent)]]
        violations += self._workload.erasures.check(await asyncio.to_thread(canaries.stored, self._cluster.deployment))
        if await asyncio.to_thread(verify.popen.wait):
            violations.append(Violation(Rule.VERIFY, verify.output[-600:].strip()))
        figures = await self._figures(log, sent) | {"seconds under load": load_seconds, "seconds in all": self._seconds}
        return Result(figures, self._cluster.violations + violations)

    async def _load(self, writes: int, faults: int) -> None:
        """Clients go on until they have their acknowledgements and the last fault is over."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._workload.run())
            striking = group.create_task(self._faults.run(faults, lambda: self._shared.acknowledged / writes))
            reported = progressed = self._seconds
            while (before := self._shared.acknowledged) < writes or not striking.done():
                self._shared.has_enough = before >= writes
                await asyncio.sleep(0.1)
                if self._shared.acknowledged > before:
                    progressed = self._seconds
                if self._seconds - progressed > STALL_SECONDS:
                    raise RuntimeError(f"No write has been acknowledged for {STALL_SECONDS} s.")
                if self._seconds - reported > REPORT_SECONDS:
                    reported = self._seconds
                    self._say(f"{before:,} writes, {self._faults.struck.total()} faults")
            self._shared.stopping = True

    async def _drain(self) -> None:
        least, progressed = float("inf"), self._seconds
        while least and self._seconds - progressed < STALL_SECONDS:
            await asyncio.sleep(0.3)
            [(left,)] = await self._cluster.sql("SELECT count(*) FROM pending")
            if left < least:
                least, progressed = left, self._seconds

    async def _check_pipeline(self, sent: Sequence[Write]) -> AsyncIterator[Violation]:
        query = "SELECT id::text, min(status), min(error) FROM tasks GROUP BY id"  # 'succeeded' sorts last
        tasks = {task: (status, error) for task, status, error in await self._cluster.sql(query)}
        for task in {write.task for write in sent if write.task} - tasks.keys():
            yield Violation(Rule.TASK, f"{task} was acknowledged, and does not exist")
        for task, (status, error) in tasks.items():
            if status != "succeeded":
                yield Violation(Rule.TASK, f"{task} is {status}: {error or 'no error'}")
        [(holes, unpublished)] = await self._cluster.sql(FEED_FAULTS)
        if holes or unpublished:
            yield Violation(Rule.GAP, f"the feed lacks {holes} positions and {unpublished} events")
        for seconds in self._faults.resumed_after:
            if seconds > RESUME_SECONDS:
                yield Violation(Rule.SLOW, f"{seconds:.1f} s")

    async def _figures(self, log: Sequence[Envelope], sent: Sequence[Write]) -> dict[str, int | float | None]:
        outcomes, resumed = Counter(write.outcome for write in sent), self._faults.resumed_after
        landed = {(envelope.item, envelope.principal) for envelope in log}
        unknown = [
            (item.name, write.principal)
            for item in self._workload.items
            for write in item.history.writes
            if write.outcome == Outcome.UNKNOWN
        ]
        [(pruned,)] = await self._cluster.sql("SELECT count(*) FROM events WHERE payload IS NULL")
        return {
            **{f"writes {outcome}": outcomes[outcome] for outcome in Outcome},
            "unknown, and there": sum(write in landed for write in unknown),
            "repeated under a key": sum(write.attempts > 1 for write in sent),
            "repeats given the first reply": sum(write.replayed for write in sent),
            "repeats that outlived the key": sum(write.outlived_key for write in sent),
            "erasures": sum(write.erases and write.outcome == Outcome.ACKNOWLEDGED for write in sent),
            "erasures checked by canary": self._workload.erasures.count,
            "reads checked": sum(len(item.history.reads) for item in self._workload.items),
            "streams": len({envelope.stream for envelope in log}),
            "events": len(log),
            "events pruned": pruned,
            "faults": self._faults.struck.total(),
            **{name: self._faults.struck[name] for name in self._faults.kinds},
            "replays swapped in": self._faults.replays,
            "kills that stranded a task": len(resumed),
            "seconds to resume, median": statistics.median(resumed) if resumed else None,
            "seconds to resume, longest": max(resumed, default=None),
        }

    def _say(self, message: str) -> None:
        print(f"{self._seconds:4.0f} s  {message}", file=sys.stderr, flush=True)
