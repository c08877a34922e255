"""Search as every API gets it: ranked by the index, then checked against each stream's head."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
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
from projections.search.entries import Entry
from projections.search.indexer import embedder_at_hand
from projections.search.profile import Line, Sort, profile
from projections.search.query import PLAINLY, Asking, Hit, Scope, rank, topic
from projections.search.searchable import entry_of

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


Indexed = TypeVar("Indexed", Hit, Line)


class Finder:
    def __init__(self, log: Log) -> None:
        self.log = log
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
        outdated: list[UUID] = []
        found: list[Found] = []
        for _ in range(ROUNDS):
            hits = None
            while hits is None:
                hits = await self._ranked(scope, query, limit, method, where, outdated, asking)
            found = [Found(*one) for one in await self._still_true(scope, where, hits, asking.past)]
            dropped = {hit.stream for hit in hits} - {one.head.stream for one in found}
            if not dropped:
                break
            outdated += dropped
        return found

    async def profile(self, scope: Scope, *, limit: int, where: Condition | None = None) -> list[Profiled]:
        """What applies whatever the question, as it is now: pinned items, then constraints, then identity."""
        outdated: list[UUID] = []

        async def read(conn: Connection) -> list[Line]:
            await progress.hold(conn, ["search"], "read")
            model = await progress.model_of(conn, "search")
            return await profile(conn, scope, model, where=where, exclude=outdated, limit=limit)

        for _ in range(ROUNDS):
            lines = await self.log.db.transact(read)
            kept = await self._still_true(scope, where, lines, past=False)
            dropped = {line.stream for line in lines} - {head.stream for head, _, _ in kept}
            if not dropped:
                break
            outdated += dropped
        return [Profiled(head, line.sort, line.strength) for head, line, _ in kept]

    async def _ranked(
        self,
        scope: Scope,
        query: str,
        limit: int,
        method: Method,
        where: Condition | None,
        exclude: list[UUID],
        asking: Asking,
    ) -> list[Hit] | None:
        """None if the index has moved to another model, which must then embed the query."""
        model, embedding = self._model, None
        if method != "lexical" and (embedder := await embedder_at_hand(model)):
            async with self.log.db.connection() as conn:
                text = await topic(conn, scope, query, where=where)
            # It runs while the transaction opens.
            embedding = asyncio.get_running_loop().run_in_executor(None, embedder.embed_query, text)

        async def ranked(conn: Connection) -> list[Hit] | None:
            await progress.hold(conn, ["search"], "read")
            self._model = await progress.model_of(conn, "search")
            if self._model != model:
                return None
            vector = await embedding if embedding else None
            way = "lexical" if vector is None else method
            return await rank(
                conn,
                scope,
                query,
                vector,
                limit=limit,
                model=model,
                method=way,
                where=where,
                exclude=exclude,
                asking=asking,
            )

        return await self.log.db.transact(ranked)

    async def _still_true(
        self, scope: Scope, where: Condition | None, hits: Sequence[Indexed], past: bool
    ) -> list[tuple[Head[Any], Indexed, int]]:
        """Each hit that holds, with its head and where its text now starts."""
        heads, _ = await self.log.sound_heads(scope.workspace, [hit.stream for hit in hits])
        facts = [head for head in heads.values() if head.kind is Kind.FACT]
        for stream, supports in (await fact_supports.supports(self.log, scope.workspace, facts)).items():
            if not supports:
                del heads[stream]
        found, lagging = [], {}
        for hit in hits:
            head = heads.get(hit.stream)
            entry = entry_of(head) if head else None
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
