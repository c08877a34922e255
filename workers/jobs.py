"""The RQ side of a worker process: a consumer thread for each queue, all sharing one event loop and one model."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from redis import RedisError
from rq import SimpleWorker
from rq.timeouts import TimerDeathPenalty

from workers.wake import Waker, connect, queue

RECONNECT_SECONDS = 0.5
WORKER_TTL_SECONDS = 45  # how long a dead worker stays registered
HEARTBEAT_SECONDS = 2

_handler: ContextVar[Callable[[str], None]] = ContextVar("handler")


def run(name: str) -> None:
    """The one RQ job."""
    _handler.get()(name)


class _Consumer(SimpleWorker):
    death_penalty_class = TimerDeathPenalty
    max_connection_wait_time = 1.0  # resume promptly when Redis is back

    def _install_signal_handlers(self) -> None:
        """Signals belong to the main thread."""

    def subscribe(self) -> None:
        """memfold sends its workers no commands, so it needs no listener for them."""

    def get_heartbeat_ttl(self, job: Any, working_time: float = 0.0) -> int:
        return WORKER_TTL_SECONDS


def consume(waker: Waker, name: str, handle: Callable[[str], Coroutine[Any, Any, None]]) -> None:
    """From now on, run `handle` on this event loop for each job of a queue."""
    loop = asyncio.get_running_loop()

    def attend(consumer: _Consumer, name: str) -> None:
        job = asyncio.run_coroutine_threadsafe(handle(name), loop)
        while wait([job], HEARTBEAT_SECONDS).not_done:  # RQ itself shows no sign of life during a job
            with suppress(RedisError):
                consumer.heartbeat(WORKER_TTL_SECONDS)
        job.result()

    def work() -> None:
        while not loop.is_closed():
            # RQ gives up when it loses Redis in mid-job.
            with suppress(RedisError), connect(waker.redis_url, timeout=None) as redis:
                consumer = _Consumer(
                    queue(redis, waker.installation, name),
                    connection=redis,
                    serializer="json",
                    worker_ttl=WORKER_TTL_SECONDS,
                    log_job_description=False,
                )
                _handler.set(partial(attend, consumer))
                consumer.work(logging_level="ERROR")
            time.sleep(RECONNECT_SECONDS)

    threading.Thread(target=work, name=f"rq-{name}", daemon=True).start()
