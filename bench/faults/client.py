"""A client that records what it sent and what it was told."""

import asyncio
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bench.faults.history import Outcome, Rule, Violation, Write
from bench.faults.transport import TIMEOUT_SECONDS, Balancer, Reply, Request

GRACE_SECONDS = 10  # of pruning, and so the least that an idempotency key lasts
HANG_UPS = 0.02  # the share of writes whose client does not wait for the reply
EXPECTED = (200, 201, 202, 404, 409, 412, 429, 503)


class Key(NamedTuple):
    secret: str
    principal: str


@dataclass
class Shared:
    """What all the clients of a run have in common."""

    balancer: Balancer
    keys: Sequence[Key]
    violations: list[Violation] = field(default_factory=list)
    acknowledged: int = 0
    has_enough: bool = False  # writes go on, gently, only because a fault does
    stopping: bool = False


@dataclass
class Client:
    shared: Shared
    rng: random.Random

    async def send(self, request: Request, key: Key | None = None, patience: float = TIMEOUT_SECONDS) -> Reply | None:
        message = request.encoded((key or self.shared.keys[0]).secret)
        reply = await self.shared.balancer.send(message, self.rng, patience)
        if reply and reply.status not in EXPECTED:
            detail = f"{request.method} {request.path} answered {reply.status}: {reply.body}"
            self.shared.violations.append(Violation(Rule.CRASH, detail))
        if reply and reply.status in (429, 503):
            await asyncio.sleep(self.rng.uniform(0.1, 0.4))
        return reply

    async def write(self, write: Write, request: Request, key: Key, *, keyed: bool, may_hang_up: bool) -> Reply | None:
        """Send a write and, if it has an idempotency key, repeat it until its outcome is known."""
        write.sent, in_doubt = time.monotonic(), False
        patience = self.rng.uniform(0, 0.03) if may_hang_up and self.rng.random() < HANG_UPS else TIMEOUT_SECONDS
        while True:
            write.attempts += 1
            reply = await self.send(request, key, patience)
            write.ended, patience = time.monotonic(), TIMEOUT_SECONDS
            answered = reply is not None and reply.status < 500 and not reply.is_busy
            in_doubt |= not (answered or (reply and reply.is_busy))
            if answered or not keyed or write.ended - write.sent > GRACE_SECONDS / 2:
                break
        write.outlived_key = write.attempts > 1 and write.ended - write.sent > GRACE_SECONDS
        if reply and reply.status < 300:
            write.outcome, write.task = Outcome.ACKNOWLEDGED, reply.headers["x-task-id"]
            write.replayed = "idempotent-replayed" in reply.headers or reply.body.get("idempotent_replay", False)
            self.shared.acknowledged += 1
            return reply
        # A key is looked up before any precondition, so the refusal of a repeat speaks for the first attempt too.
        if not in_doubt or (answered and not write.outlived_key):
            write.outcome = Outcome.REFUSED
        return None
