"""Wake-ups on RQ. A job names a queue and nothing else: what there is to do is in Postgres.

News for callers who wait goes through Redis too. Postgres's NOTIFY would make all commits take turns.
"""

import asyncio
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from uuid import UUID

from redis import Redis, RedisError
from redis.asyncio import Redis as AsyncRedis
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue

from events.store.news import News
from events.store.pending import Lane

MAINTAIN, REPLAY = "maintain", "replay"
QUEUES = (*(lane.value for lane in Lane), MAINTAIN, REPLAY)
PAUSE_SECONDS = 0.02  # wake-ups within it are sent as one
RELISTEN_SECONDS = 1
SILENCE_SECONDS = 20  # after which a connection that brings no news is tried
ID_BYTES = 16


def connect(url: str, *, timeout: float | None = 2) -> Redis:
    redis: Redis = Redis.from_url(url, socket_connect_timeout=2, socket_timeout=timeout, retry=Retry(NoBackoff(), 1))
    return redis


def queue(redis: Redis, installation: UUID, name: str) -> Queue:
    return Queue(f"memfold-{installation.hex}-{name}", connection=redis, serializer="json")


class Waker:
    """Never blocks or fails its caller. What Redis loses, the workers' sweep sends again."""

    def __init__(self, redis_url: str, installation: UUID) -> None:
        self.redis_url = redis_url
        self.installation = installation
        self.redis = connect(redis_url)
        self.queues = {name: queue(self.redis, installation, name) for name in QUEUES}
        self._channel = f"memfold-{installation.hex}-news"
        self._wanted: set[str] = set()
        self._news: set[UUID] = set()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._send, name="waker", daemon=True)
        self._thread.start()

    def __call__(self, names: Collection[str]) -> None:
        with self._changed:
            self._wanted.update(names)
            self._changed.notify()

    def announce(self, topics: Collection[UUID]) -> None:
        with self._changed:
            self._news.update(topics)
            self._changed.notify()

    async def relay(self, news: News) -> None:
        """Pass on what any process announces, from when somebody first waits for it."""
        await news.is_wanted.wait()
        while True:
            with suppress(RedisError):
                await self._listen(news)
            news.set_arriving(False)
            await asyncio.sleep(RELISTEN_SECONDS)

    async def _listen(self, news: News) -> None:
        """Until Redis is lost, or leaves a ping unanswered."""
        redis = AsyncRedis.from_url(self.redis_url, socket_connect_timeout=2, socket_timeout=2, retry=None)
        async with redis, redis.pubsub() as line:
            await line.subscribe(self._channel)
            was_silent = False
            while (message := await line.get_message(timeout=SILENCE_SECONDS)) or not was_silent:
                if was_silent := message is None:
                    await line.ping()
                elif message["type"] == "subscribe":
                    news.set_arriving(True)
                elif message["type"] == "message":
                    ids = message["data"]
                    news.heard(UUID(bytes=ids[start : start + ID_BYTES]) for start in range(0, len(ids), ID_BYTES))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        self.redis.close()

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted or self._news or self._closed)
                names, self._wanted = self._wanted, set()
                topics, self._news = self._news, set()
            if not (names or topics):
                return
            with suppress(RedisError):
                for name in names:
                    # A job that is still queued will see this write too.
                    if self.queues[name].is_empty():
                        self.queues[name].enqueue(
                            "workers.jobs.run", str(name), job_timeout=-1, result_ttl=0, failure_ttl=60
                        )
                if topics:
                    self.redis.publish(self._channel, b"".join(topic.bytes for topic in topics))
            time.sleep(PAUSE_SECONDS)
