"""`serve`, and its parts `api` and `worker`."""

import os
import shlex
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from events.errors import Invalid, Unavailable
from memfold.cli.options import DataDirOption
from memfold.cli.terminal import say, warn
from memfold.supervisor import exit_with_supervisor, is_supervised, supervise

if TYPE_CHECKING:
    from memfold.datadir import DataDir
    from memfold.wiring import Core

commands = typer.Typer()

DEFAULT_PORT = 8420
REVIVE_SECONDS = 1

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]


@commands.command()
def serve(
    data_dir: DataDirOption = None,
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    api_processes: Annotated[int | None, typer.Option(min=1, help="Default: to suit the machine.")] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Worker processes. Default: to suit the machine. With 0, search and extraction wait."),
    ] = None,
) -> None:
    """Run everything: Postgres, Redis, the API and workers."""
    import asyncio

    from memfold import sizing
    from memfold.bootstrap import bootstrap
    from memfold.logs import configure_logs
    from memfold.processes import listen, url_of
    from memfold.requirements import check_redis
    from memfold.settings import load_settings
    from memfold.wiring import servers

    settings = load_settings(data_dir)
    configure_logs(settings.log_level)
    folder = settings.folder
    with folder.serving(), listen(host, port) as listener, servers(settings) as on:
        check_redis(on.redis_url)
        server = asyncio.run(bootstrap(settings, on.database_url)).server
        plan = asyncio.run(sizing.plan_here(server, settings, api_processes, workers))
        if plan.warning:
            warn(plan.warning)
        _install_for_index(on.database_url)
        setup_token = asyncio.run(_setup_token(on.database_url))
        url, announced, next_revival = url_of(listener), False, 0.0

        def on_tick() -> None:
            nonlocal announced, next_revival
            if not announced and _is_ready(url):
                announced = True
                folder.announce(url)
                _greet(url, folder)
                _offer_account(url, setup_token)
            if time.monotonic() >= next_revival:
                on.revive()
                next_revival = time.monotonic() + REVIVE_SECONDS

        # -P keeps the working folder off the path: it may well hold another package called `api`.
        memfold = [sys.executable, "-P", "-m", "memfold"]
        one_api = [*memfold, "api", "--fd", str(listener.fileno())]
        children = {f"api {number}": one_api for number in range(1, plan.api_processes + 1)}
        children |= {f"worker {number}": [*memfold, "worker"] for number in range(1, plan.workers + 1)}
        env = {
            **os.environ,
            "MEMFOLD_DATA_DIR": str(folder.path),
            "MEMFOLD_DATABASE_URL": on.database_url,
            "MEMFOLD_REDIS_URL": on.redis_url,
            "MEMFOLD_POOL_SIZE": str(plan.pool_size),
        }
        with _shared_metrics(plan.api_processes) as shared:
            supervise(children, env=env | shared, on_tick=on_tick, pass_fds=[listener.fileno()])


@contextmanager
def _shared_metrics(api_processes: int) -> Iterator[dict[str, str]]:
    """The setting by which several processes keep their counts in one folder."""
    if api_processes == 1:
        yield {}
        return
    # In memory if it can be: the files are mapped, and on a full disk that would kill the process.
    place = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with TemporaryDirectory(prefix="memfold-metrics-", dir=place, ignore_cleanup_errors=True) as folder:
        yield {"PROMETHEUS_MULTIPROC_DIR": folder}


def _install_for_index(database_url: str) -> None:
    """The first search would have it installed too, but would go by keywords meanwhile."""
    import asyncio

    from memfold import bootstrap
    from projections import progress, registry
    from projections.search import embedding, light_install

    async def index_model() -> str | None:
        async with bootstrap.connect(database_url, "the start") as conn:
            await bootstrap.begin(conn)
            return await progress.model_of(conn, registry.embedded().name)

    if light_install.is_light() and (model := asyncio.run(index_model())):
        try:
            embedding.install_for(model)
        except Unavailable as error:
            warn(f"Search is on keywords alone for now: {error.message}")


def _is_ready(url: str) -> bool:
    import httpx

    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/readyz", timeout=1, trust_env=False, verify=False).is_success
    return False


def _greet(url: str, folder: "DataDir") -> None:
    key = shlex.quote(str(folder.admin_key))
    say(f"memfold is serving at {url}  (API reference: {url}/docs)", style="bold")
    if not folder.admin_key.exists():  # as after a restore
        say(f"Data is in {folder.path}. It has no admin.key: `memfold keys create` makes a key.")
        return
    say(f"Data is in {folder.path}, and a key with every verb in admin.key there. Try:\n")
    say(f'  curl -H "Authorization: Bearer $(cat {key})" {url}/v1/memory/files\n')


async def _setup_token(database_url: str) -> str | None:
    from events.identity.accounts import issue_setup_token
    from memfold import bootstrap

    async with bootstrap.connect(database_url, "the start") as conn:
        return await issue_setup_token(conn)


def _offer_account(url: str, setup_token: str | None) -> None:
    if setup_token:
        say(f"The default account has no owner yet. Sign up at {url} with this one-time set-up token:\n")
        say(f"  {setup_token}\n", style="bold")


@commands.command()
def api(
    data_dir: DataDirOption = None,
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    fd: Annotated[int | None, typer.Option(hidden=True, help="A listening socket to take over.")] = None,
) -> None:
    """Run one API process alone. Any number can share a database."""
    exit_with_supervisor()
    from memfold.logs import configure_logs
    from memfold.processes import listen, run_api, url_of
    from memfold.settings import load_settings
    from memfold.wiring import run_with_core

    settings = load_settings(data_dir)
    configure_logs(settings.log_level)
    with listen(host, port) if fd is None else socket.socket(fileno=fd) as listener:
        if fd is None:
            say(f"Listening at {url_of(listener)}")

        async def run(core: "Core") -> None:
            if fd is None:  # otherwise `serve` has made the offer
                _offer_account(url_of(listener), await _setup_token(core.log.db.server.url))
            await run_api(core, listener)

        run_with_core(settings, run)


@commands.command()
def worker(
    data_dir: DataDirOption = None,
    queue: Annotated[
        list[str] | None, typer.Option(help="project, index, learn, maintain or replay; repeatable. Default: all.")
    ] = None,
) -> None:
    """Run one worker process alone. Any number can share a database."""
    quietly = is_supervised()  # `serve` greets for all its parts
    exit_with_supervisor()
    from memfold.logs import configure_logs
    from memfold.processes import run_worker
    from memfold.settings import load_settings
    from memfold.wiring import run_with_core
    from workers.wake import QUEUES

    if unknown := set(queue or ()) - set(QUEUES):
        raise Invalid(f"--queue: there is no queue {unknown.pop()!r}. Choose from {', '.join(QUEUES)}.")
    settings = load_settings(data_dir)
    configure_logs(settings.log_level)
    run_with_core(settings, lambda core: run_worker(core, set(queue or QUEUES), quietly=quietly))
