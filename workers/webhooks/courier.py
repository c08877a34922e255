"""Delivering to the webhooks that are due: each in order, and all of them side by side."""

import asyncio
import random
import time
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus

import structlog

from events import faults
from events.domain.webhooks import MessageType
from events.errors import Unavailable
from events.store.database import Connection
from events.store.log import Log
from events.store.turns import Party, acting_for
from workers.webhooks import messages, sending, signing_secrets, turns
from workers.webhooks.addresses import Network, parse_url
from workers.webhooks.sending import Outcome
from workers.webhooks.turns import Delivery, Lease, Standing, Topic

POSITIONS_A_MESSAGE = 100
TURN_SECONDS = 30
LONGEST_PAUSE_SECONDS = 3600
GONE = "It answered 410 Gone."

logger = structlog.get_logger()


def backoff(failures: int, asked: float = 0) -> float:
    """Seconds until the next attempt, after so many failures in a row. `asked` is the endpoint's `Retry-After`."""
    doubled = min(2.0 ** min(failures - 1, 20), LONGEST_PAUSE_SECONDS) * random.uniform(0.8, 1)
    return min(max(doubled, asked), LONGEST_PAUSE_SECONDS)


class Courier:
    def __init__(self, log: Log, allowed: Collection[Network], stopping: asyncio.Event) -> None:
        self._log = log
        self._allowed = allowed
        self._stopping = stopping
        self.running: set[asyncio.Task[None]] = set()

    async def start_due(self, conn: Connection) -> None:
        for lease in await turns.claim(conn, sending.AT_ONCE - len(self.running)):
            turn = asyncio.create_task(self._take_turn(lease))
            self.running.add(turn)
            turn.add_done_callback(self.running.discard)

    async def _take_turn(self, lease: Lease) -> None:
        acting_for.set(Party(lease.workspace, "webhooks"))
        deadline = time.monotonic() + TURN_SECONDS
        with suppress(Unavailable):  # the lease runs out, and the turn is taken again
            while time.monotonic() < deadline and not self._stopping.is_set():
                if not await self._step(lease):
                    return
            async with self._log.db.connection() as conn:
                await turns.release(conn, lease)

    async def _step(self, lease: Lease) -> bool:
        """Returns whether the turn goes on."""
        async with self._log.db.connection() as conn:
            if not (standing := await turns.standing(conn, lease)):
                return False
            if not (standing.waiting or standing.failed_task or standing.position < standing.feed_end):
                await turns.release(conn, lease, told=standing.news)
                return False
        try:
            if standing.waiting:
                return await self._deliver(lease, standing, standing.waiting)
            await self._make_deliveries(lease, standing)
            return True
        except Unavailable:
            raise
        except Exception as error:
            logger.error("cannot make a delivery", webhook_id=str(lease.webhook), **faults.log_fields(error))
            await self._back_off(lease, standing, Outcome(error=f"memfold could not send it: {faults.reason(error)}"))
            return False

    async def _make_deliveries(self, lease: Lease, standing: Standing) -> None:
        """Of the next stretch of the feed or, if it comes first, the next failed task."""
        after = until = standing.position
        end = standing.feed_end if standing.failed_after is None else standing.failed_after
        if after < end:
            until = min(end, after + POSITIONS_A_MESSAGE)
            wanted = [
                Topic(one, after, until) for one in (MessageType.CHANGED, MessageType.WAITING) if one in lease.types
            ]
            topics = [topic for topic in wanted if await messages.data_of(self._log, lease, topic)]
        else:
            topics = [Topic(MessageType.FAILED, end, end, standing.failed_task)]
        async with self._log.db.connection() as conn:
            await turns.add(conn, lease, topics, until)

    async def _deliver(self, lease: Lease, standing: Standing, delivery: Delivery) -> bool:
        outcome = None
        if data := await messages.data_of(self._log, lease, delivery.topic):
            async with self._log.db.connection() as conn:
                if not await turns.may_send(conn, lease):
                    await turns.release(conn, lease)
                    return False
            secret = signing_secrets.unseal(
                self._log.reader.master_key, lease.workspace, lease.webhook, lease.sealed_secret
            )
            body = messages.body_of(lease, delivery, data)
            headers = sending.signed_headers(secret, str(delivery.id), body)
            outcome = await sending.send(parse_url(lease.url), self._allowed, headers, body)
            if outcome.error:
                logger.warning("delivery failed", webhook_id=str(lease.webhook), reason=outcome.error)
                await self._back_off(lease, standing, outcome)
                return False
        async with self._log.db.connection() as conn:
            await turns.finish(conn, lease, delivery, outcome)
        return True

    async def _back_off(self, lease: Lease, standing: Standing, outcome: Outcome) -> None:
        seconds = backoff(standing.failures + 1, outcome.retry_after)
        pause = GONE if outcome.status == HTTPStatus.GONE else None
        async with self._log.db.connection() as conn:
            await turns.back_off(conn, lease, standing.waiting, outcome, seconds, pause)
