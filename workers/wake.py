"""Wake-ups on RQ. A job names a queue and nothing else: what there is to do is in Postgres."""

import threading
import time
from collections.abc import Collection
from contextlib import suppress
from uuid import UUID

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue

from events.store.pending import Lane

MAINTAIN, REPLAY = "maintain", "replay"
QUEUES = (*(lane.value for lane in Lane), MAINTAIN, REPLAY)
PAUSE_SECONDS = 0.02  # wake-ups within it are sent as one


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
        self._wanted: set[str] = set()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._send, name="waker", daemon=True)
        self._thread.start()

    def __call__(self, names: Collection[str]) -> None:
        with self._changed:
            self._wanted.update(names)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        self.redis.close()

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted or self._closed)
                names, self._wanted = self._wanted, set()
            if not names:
                return
            with suppress(RedisError):
                for name in names:
                    # A job that is still queued will see this write too.
                    if self.queues[name].is_empty():
                        self.queues[name].enqueue(
                            "workers.jobs.run", str(name), job_timeout=-1, result_ttl=0, failure_ttl=60
                        )
            time.sleep(PAUSE_SECONDS)
