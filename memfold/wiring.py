"""Putting the parts together from the settings."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import uvloop

from events.store.database import Database
from events.store.log import Log, Retention
from events.store.news import News
from memfold.bootstrap import bootstrap
from memfold.embedded import embedded_servers
from memfold.requirements import check_redis
from memfold.settings import Settings
from projections.search import store
from workers.language_model.chat import Chat
from workers.language_model.model import LanguageModel
from workers.wake import Waker

T = TypeVar("T")


@dataclass(frozen=True)
class Servers:
    database_url: str
    redis_url: str
    revive: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Core:
    settings: Settings
    log: Log
    waker: Waker

    @property
    def language_model(self) -> LanguageModel | None:
        return LanguageModel(Chat(provider)) if (provider := self.settings.llm) else None


@contextmanager
def servers(settings: Settings) -> Iterator[Servers]:
    """The configured Postgres and Redis and, for each that is not configured, the data folder's own."""
    database_url, redis_url = settings.database_url, settings.redis_url
    if database_url and redis_url:
        yield Servers(database_url, redis_url)
        return
    with embedded_servers(settings.folder, postgres=not database_url, redis=not redis_url) as own:
        yield Servers(database_url or str(own.database_url), redis_url or str(own.redis_url), own.revive)


@asynccontextmanager
async def open_core(settings: Settings, on: Servers) -> AsyncIterator[Core]:
    if settings.redis_url:
        await asyncio.to_thread(check_redis, settings.redis_url)
    installation = await bootstrap(settings, on.database_url)
    db = Database(installation.server, size=settings.pool_size, configure=store.configure)
    waker = Waker(on.redis_url, installation.id)
    retention = Retention(settings.retain_versions, settings.prune_grace_seconds, settings.purge_deleted_seconds)
    await db.open()
    try:
        yield Core(settings, Log(db, installation.master_key, retention, waker, News(waker.announce)), waker)
    finally:
        await db.close()
        waker.close()


def run_with_core(settings: Settings, work: Callable[[Core], Awaitable[T]]) -> T:
    """Run `work` against the database, whether or not `serve` is running."""

    async def run(on: Servers) -> T:
        async with open_core(settings, on) as core:
            return await work(core)

    with servers(settings) as on:
        return uvloop.run(run(on))
