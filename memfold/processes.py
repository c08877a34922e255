"""The two long-running parts: the API and a worker."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import structlog

from events.errors import Invalid, Unavailable
from events.store.turns import SharedThreads
from memfold.wiring import Core

DRAIN_SECONDS = 15
WARM_UP_EVERY_SECONDS = 5
TIDY_EVERY_SECONDS = 5
THREAD_SWITCH_SECONDS = 0.0002


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise Invalid(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --host or --port."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _stop_on_signal() -> asyncio.Event:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping


def _collect_garbage_rarely() -> None:
    gc.freeze()  # otherwise each full collection stops all callers to walk the modules and routes
    # The default is passed by the rows of a single search. The middle generation is kept as small, or it would stall.
    gc.set_threshold(20_000, 1, 50)


def _share_threads() -> None:
    import numpy  # noqa: F401  (its BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # ranking's matrices are small, and idle threads spin on the embedder's core
    asyncio.get_running_loop().set_default_executor(SharedThreads())
    # After each read or write of a socket, the event loop waits this long for a busy thread to let Python go.
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)


async def run_api(core: Core, listener: socket.socket) -> None:
    import anyio
    import uvicorn

    from api.app import create_app
    from api.context import Services
    from events.identity.accounts import Accounts
    from events.identity.allowances import Meter
    from events.identity.keys import Authenticator
    from projections.search.finder import Finder

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            yield  # uvicorn would raise the signal again after draining, before the pool is closed

    services = Services(
        log=core.log,
        finder=Finder(core.log, core.settings.search_cache_mb * 10**6),
        keys=Authenticator(core.log.db),
        accounts=Accounts(core.log.db, open_signup=core.settings.open_signup),
        meter=Meter(core.log.db, core.waker.redis_url, core.waker.installation),
        waker=core.waker,
        metrics_token=core.settings.metrics_token.get_secret_value() if core.settings.metrics_token else None,
        language_model=core.language_model,
        webhook_networks=core.settings.webhook_allowed_networks,
    )
    server = Server(
        uvicorn.Config(
            create_app(services, core.settings.mcp_origins),
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
    )
    stopping = _stop_on_signal()
    await anyio.sleep(0)  # imports its backend, which the first streamed reply would do while all callers wait
    _collect_garbage_rarely()
    _share_threads()

    async def warm_up() -> None:
        while True:
            with suppress(Unavailable):
                await services.finder.warm_up()
            await asyncio.sleep(WARM_UP_EVERY_SECONDS)

    async def tidy() -> None:
        while True:
            await asyncio.sleep(TIDY_EVERY_SECONDS)
            core.log.reader.cache.expire()
            services.finder.shelves.tidy()

    async def stop() -> None:
        await stopping.wait()
        server.should_exit = True
        core.log.news.close()

    chores = (
        warm_up(),
        tidy(),
        stop(),
        core.log.backlog.enforce(core.settings.max_backlog),
        core.waker.relay(core.log.news),
    )
    background = list(map(asyncio.create_task, chores))
    drained = asyncio.Event()
    metering = asyncio.create_task(services.meter.run(drained))
    await server.serve([listener])
    drained.set()
    await metering
    for task in background:
        task.cancel()


async def run_worker(core: Core, queues: Collection[str], *, quietly: bool) -> None:
    from workers.process import work

    stopping = _stop_on_signal()
    _collect_garbage_rarely()
    _share_threads()
    if not quietly:
        structlog.get_logger().info("worker started", queues=list(queues))
    model, networks = core.settings.embedding_model, core.settings.webhook_allowed_networks
    await work(core.log, core.waker, core.language_model, model, queues, stopping, networks)
