"""Waiting on the feed. Lagging streams are published first, so it is complete with no worker running."""

from contextlib import suppress
from dataclasses import replace

from events.domain.access import Caller, Verb
from events.errors import Busy, WritesRefused
from events.store.feed_window import Only
from events.store.log import Log
from events.store.past import looking_back
from projections.history import feed
from projections.history.feed import EVERYTHING, Changes, Cursor
from projections.runner import catch_up

MAX_WAIT_SECONDS = 30


async def now(log: Log, caller: Caller) -> Cursor:
    """The cursor after every write acknowledged so far."""
    caller.require(Verb.READ)
    await catch_up(log, caller.workspaces)
    async with looking_back(log, caller, events_only=True) as past:
        return await feed.end(past)


async def changes(
    log: Log, caller: Caller, cursor: Cursor, *, only: Only = EVERYTHING, limit: int = 100, wait: float = 0
) -> Changes:
    """What follows a cursor (`{}` is the beginning), as soon as there is any, `wait` runs out or the server stops."""
    caller.require(Verb.READ)
    withheld = 0
    with log.news.watch(caller.workspaces, wait) as watch:
        while True:
            with suppress(Busy, WritesRefused):  # what has no position yet comes after the cursor, in a later read
                await catch_up(log, caller.workspaces)
            async with looking_back(log, caller, events_only=True) as past:
                step = await feed.read(past, cursor, limit, only)
            cursor, withheld = step.cursor, withheld + step.withheld_count
            if step.changes or watch.is_over:
                return replace(step, withheld_count=withheld)
            if not step.has_more:
                await watch.wait()
