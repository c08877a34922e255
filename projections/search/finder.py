"""Search as every API gets it: ranked by the index, then checked against each stream's head."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, Literal, TypeVar
from uuid import UUID

from psycopg.types.json import Jsonb

from events.commands import fact_supports
from events.domain.model import Kind
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.log import Log
from projections import progress
from projections.current.facets import Condition
from projections.search.embedding import Embedder, Floats
from projections.search.entries import Entry
from projections.search.indexer import embedder_at_hand
from projections.search.profile import Line, Sort, profile
from projections.search.query import PLAINLY, Asking, Hit, Scope, rank, topic
from projections.search.searchable import entry_of
from projections.search.shelved import Cached, Index, Outdated
from projections.search.shelves import Shelves

Method = Literal["hybrid", "vector", "lexical"]

MAX_QUERY_CHARACTERS = 4000
ROUNDS = 4  # of ranking again to fill the places of hits that no longer hold


@dataclass(frozen=True)
class Found:
    head: Head[Any]
    hit: Hit
    start: int  # of the hit's text in the entry as it is now, in bytes


@dataclass(frozen=True)
class Profiled:
    head: Head[Any]
    sort: Sort
    strength: float  # from 0 to 1: how sure it is that this belongs in the profile
    rule: str  # see `Line`
    rest_outdated: bool


Indexed = TypeVar("Indexed", Hit, Line)


class Finder:
    def __init__(self, log: Log, cache_bytes: int = 0) -> None:
        """With a cache, call `shelves.tidy` every few seconds."""
        self.log = log
        self.shelves = Shelves(log.db, cache_bytes)
        if cache_bytes:
            log.reader.cache.on_drop.append(self.shelves.note_erasure)
        self._model: str | None = None  # the index's, when last seen

    async def warm_up(self) -> None:
        """Load the index's model, and the one that a replay is moving it to, before a search has to."""
        async with self.log.db.connection() as conn:
            self._model = await progress.model_of(conn, "search")
            coming = await progress.model_of(conn, "search_next")
        await embedder_at_hand(self._model)
        await embedder_at_hand(coming)

    async def possible(self, method: Method) -> Method:
        """The method that a search which asks for this one gets now."""
        if self._model is None:
            await self.warm_up()
        return method if method == "lexical" or await embedder_at_hand(self._model) else "lexical"

    async def find(
        self,
        scope: Scope,
        query: str,
        *,
        limit: int,
        method: Method = "hybrid",
        where: Condition | None = None,
        asking: Asking = PLAINLY,
    ) -> list[Found]:
        """The best items, each as it is now. With no model to be had, keywords alone decide."""
        asking = replace(asking, now=asking.now or datetime.now(UTC))
        loop = asyncio.get_running_loop()

        @cache
        def embedded(embedder: Embedder, text: str) -> asyncio.Future[Floats]:
            return loop.run_in_executor(None, embedder.embed_query, text)

        async def embedding(index: Index, model: str | None) -> asyncio.Future[Floats] | None:
            embedder = None if method == "lexical" else await embedder_at_hand(model)
            return embedded(embedder, await topic(index, scope, query, where=where)) if embedder else None

        async def ranked(index: Index, model: str | None, vector: Floats | None, exclude: list[UUID]) -> list[Hit]:
            way = "lexical" if vector is None else method
            embedder = None if vector is None else await embedder_at_hand(model)
            return await rank(
                index,
                scope,
                query,
                vector,
                limit=limit,
                model=model,
                method=way,
                where=where,
                exclude=exclude,
                asking=asking,
                embed=partial(embedded, embedder) if embedder else None,
            )

        async def from_cache(cached: Cached, exclude: list[UUID]) -> list[Hit]:
            self._model = cached.model
            vector = begun if cached == guessed else await embedding(cached, cached.model)
            return await ranked(cached, cached.model, await vector if vector else None, exclude)

        async def from_tables(exclude: list[UUID]) -> list[Hit]:
            model = self._model
            await embedder_at_hand(None if method == "lexical" else model)  # no connection is held while it loads
            async with self.log.db.connection() as conn:
                vector = await embedding(conn, model)  # it runs while the transaction opens

            async def read(conn: Connection) -> list[Hit] | None:
                await progress.hold(conn, ["search"], "read")
                self._model = await progress.model_of(conn, "search")
                if self._model != model:  # the other model must embed the query
                    return None
                return await ranked(conn, model, await vector if vector else None, exclude)

            hits = await self.log.db.transact(read)
            return await from_tables(exclude) if hits is None else hits

        # The model runs while the shelf is checked. A change to the shelf seldom changes the text to embed.
        guessed = None if where else self.shelves.last_seen(scope)
        begun = await embedding(guessed, guessed.model) if guessed else None
        return [Found(*one) for one in await self._holding(scope, where, asking.past, from_cache, from_tables)]

    async def profile(self, scope: Scope, *, limit: int, where: Condition | None = None) -> list[Profiled]:
        """What applies whatever the question, as it is now: pinned items, then constraints, then identity."""

        async def from_cache(cached: Cached, exclude: list[UUID]) -> list[Line]:
            return await profile(cached, scope, cached.model, where=where, exclude=exclude, limit=limit)

        async def from_tables(exclude: list[UUID]) -> list[Line]:
            async def read(conn: Connection) -> list[Line]:
                await progress.hold(conn, ["search"], "read")
                model = await progress.model_of(conn, "search")
                return await profile(conn, scope, model, where=where, exclude=exclude, limit=limit)

            return await self.log.db.transact(read)

        kept = await self._holding(scope, where, False, from_cache, from_tables)
        return [Profiled(head, line.sort, line.strength, line.rule, line.rest_outdated) for head, line, _ in kept]

    async def _holding(
        self,
        scope: Scope,
        where: Condition | None,
        past: bool,
        from_cache: Callable[[Cached, list[UUID]], Awaitable[list[Indexed]]],
        from_tables: Callable[[list[UUID]], Awaitable[list[Indexed]]],
    ) -> list[tuple[Head[Any], Indexed, int]]:
        """What the index gives, less what no longer holds. Both ways to ask it take the streams to leave out."""
        outdated: list[UUID] = []

        async def with_heads(hits: list[Indexed]) -> tuple[list[Indexed], dict[UUID, Head[Any]]]:
            streams = [hit.stream for hit in hits]
            return hits, (await self.log.sound_heads(scope.workspace, streams))[0] if streams else {}

        async def ask() -> tuple[list[Indexed], dict[UUID, Head[Any]]]:
            if where is None and (cached := await self.shelves.checked(scope)):
                with suppress(Outdated):
                    hits, heads = await with_heads(await from_cache(cached, outdated))
                    # An event can move a passage within its stream, and leave its row as it was.
                    moved = [h.stream for h in hits if h.stream in heads and heads[h.stream].seq != h.indexed_seq]
                    if not moved:
                        return hits, heads
                    cached.shelf.forget_details(moved)
                    return await with_heads(await from_cache(cached, outdated))
            return await with_heads(await from_tables(outdated))

        for _ in range(ROUNDS):
            hits, heads = await ask()
            kept = await self._still_true(scope, where, hits, heads, past)
            dropped = {hit.stream for hit in hits} - {head.stream for head, _, _ in kept}
            if not dropped:
                break
            outdated += dropped
        return kept

    async def _still_true(
        self, scope: Scope, where: Condition | None, hits: Sequence[Indexed], heads: dict[UUID, Head[Any]], past: bool
    ) -> list[tuple[Head[Any], Indexed, int]]:
        """Each hit that holds, with its head and where its text now starts."""
        facts = [head for head in heads.values() if head.kind is Kind.FACT]
        for stream, supports in (await fact_supports.supports(self.log, scope.workspace, facts)).items():
            if not supports:
                del heads[stream]
        found, lagging = [], {}
        for hit in hits:
            head = heads.get(hit.stream)
            entry = head.derived("entry", partial(entry_of, head)) if head else None
            if head is None or entry is None or not _in_scope(entry, scope) or (entry.superseded and not past):
                continue
            current = hit.indexed_seq == head.seq
            start = _locate(hit, entry.text.encode(), current)
            if start is not None:
                found.append((head, hit, start))
                if not current:
                    lagging[str(hit.stream)] = dict(entry.facets)
        if where and lagging:
            condition, parameters = where
            query = f"""SELECT stream::uuid FROM jsonb_each(%(lagging)s) AS l (stream, facets)
                WHERE ({condition}) IS NOT TRUE"""
            async with self.log.db.connection() as conn:
                unfit = {stream for (stream,) in await rows(conn, query, {**parameters, "lagging": Jsonb(lagging)})}
            found = [one for one in found if one[0].stream not in unfit]
        return found


def _in_scope(entry: Entry, scope: Scope) -> bool:
    subjects = scope.corpora.get(entry.corpus, ())
    return (
        (subjects is None or entry.subject in subjects)
        and entry.subject.startswith(scope.subject_prefix)
        and scope.partition in (None, entry.partition)
    )


def _locate(hit: Hit | Line, text: bytes, current: bool) -> int | None:
    """Where the passage is now. If the index lags, it must stand whole: `Net 30` is not in `Net 300`."""
    passage = hit.text.encode()

    def whole(start: int) -> bool:
        end = start + len(passage)
        return not text[max(start - 1, 0) : start].isalnum() and not text[end : end + 1].strip()

    if text.startswith(passage, hit.start) and (current or whole(hit.start)):
        return hit.start
    start = text.find(passage)
    return start if start >= 0 and whole(start) else None
