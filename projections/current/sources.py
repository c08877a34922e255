"""Listing sources and spaces, and how far learning from a source has come."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, NamedTuple
from uuid import UUID

from events.commands import fact_supports, source_removals
from events.commands.source import NO_SUCH_SOURCE, Source, Wanted, named_by
from events.commands.space import SOURCE_KINDS, Space
from events.domain.access import Caller, Verb
from events.domain.memories.model import BACKGROUND
from events.domain.model import Kind
from events.errors import Invalid, NotFound
from events.store import census, links, streams
from events.store.log import Log
from projections.current.offset_pages import Page, page_of
from projections.queried import tables_for

COLUMNS = "stream, kind, name, attributes, size, created_at"
NEWEST_FIRST = "created_at DESC, stream"


class Progress(NamedTuple):
    status: Literal["reading", "learned", "failed"]
    error: str | None = None
    facts: int | None = None  # once it is learned
    added_by: str | None = None


class Tracked(NamedTuple):
    source: Source
    progress: Progress


class SpaceRow(NamedTuple):
    subject: str
    sources: int
    memories: int
    last_added_at: datetime


async def _selection(
    space: Space, labels: Wanted, *, deleted_too: bool = False, condition: str = "true", **parameters: Any
) -> tuple[str, dict[str, Any]]:
    """A query for the sources that carry the labels."""
    tables = await tables_for(space.log, [space.workspace], SOURCE_KINDS, [space.subject])
    tests = [space.condition("t"), "kind = ANY(%(kinds)s)", condition, "true" if deleted_too else "live"]
    for index, (name, values) in enumerate(labels.items()):
        tests.append(f"attributes->'labels'->>%(label{index})s::text = ANY(%(values{index})s)")
        parameters |= {f"label{index}": name, f"values{index}": list(values)}
    query = " UNION ALL ".join(
        f"SELECT {COLUMNS} FROM {tables[table]} t WHERE {' AND '.join(tests)}"
        for table in ("current.files", "current.messages")
    )
    return query, space.parameters(
        **{"kinds": [kind.value for kind in SOURCE_KINDS], **parameters, **tables.parameters}
    )


async def labelled(space: Space, labels: Wanted) -> list[UUID]:
    query, parameters = await _selection(space, labels)
    return [stream for (stream,) in await space.log.db.rows(f"SELECT stream FROM ({query}) s", parameters)]


async def among(space: Space, streams: Collection[UUID]) -> dict[UUID, Source]:
    query, parameters = await _selection(space, {}, condition="stream = ANY(%(streams)s)", streams=list(streams))
    return {row[0]: Source(*row) for row in await space.log.db.rows(query, parameters)}


async def tracked(space: Space, sources: Sequence[Source]) -> list[Tracked]:
    found = await census.learned_from(
        space.log.db, space.workspace, [source.stream for source in sources], unless_prefix=BACKGROUND
    )
    progress = {
        stream: Progress("reading", added_by=added_by)
        if queued
        else Progress("learned" if error is None else "failed", error, facts, added_by)
        for stream, queued, error, facts, added_by in found
    }
    # One that has just been erased has nothing left to learn.
    return [Tracked(source, progress.get(source.stream, Progress("learned"))) for source in sources]


async def list_sources(
    space: Space, *, labels: Wanted, external_id: str | None = None, offset: int, limit: int
) -> Page[Tracked]:
    space.require(Verb.READ)
    narrowed: dict[str, Any] = {}
    if external_id is not None:
        kinds, name = named_by(external_id)
        narrowed = {"condition": "name = %(name)s", "name": name, "kinds": [kind.value for kind in kinds]}
    query, parameters = await _selection(space, labels, **narrowed)
    page = await page_of(space.log.db, query, parameters, NEWEST_FIRST, offset, limit)
    return page.holding(await tracked(space, [Source(*row) for row in page.items]))


async def get(space: Space, stream: UUID, *, wait: float = 0) -> Tracked:
    """The source, as soon as it is no longer being read or `wait` runs out."""
    space.require(Verb.READ)
    with space.log.news.watch([stream], wait) as watch:
        while found := await among(space, [stream]):
            [source] = await tracked(space, [found[stream]])
            if source.progress.status != "reading" or watch.is_over:
                return source
            await watch.wait()
    raise NotFound(NO_SUCH_SOURCE)


async def delete_labelled(space: Space, labels: Wanted, *, hard: bool = False) -> source_removals.Removal:
    """Delete the newest sources that carry the labels. With `hard`, erase them, and deleted ones too."""
    space.require(Verb.DELETE)
    if not labels:
        raise Invalid("label: name the labels whose sources are to be deleted.")
    query, parameters = await _selection(space, labels, deleted_too=hard)
    page = await page_of(space.log.db, query, parameters, NEWEST_FIRST, 0, source_removals.MAX_A_CALL)
    done = await source_removals.delete_labelled(space, [row[0] for row in page.items], labels, hard=hard)
    return replace(done, more=page.next is not None)


async def list_spaces(log: Log, caller: Caller) -> list[SpaceRow]:
    """The spaces that hold a source and that the caller can name, busiest first."""
    caller.require(Verb.READ)
    spaces = {
        row[0]: SpaceRow(*row)
        for row in await census.sources_by_subject(log.db, caller, SOURCE_KINDS, Kind.FACT, unless_prefix=BACKGROUND)
    }
    async with log.db.connection() as conn:
        lagging = await links.lagging(conn, caller.workspace, spaces, SOURCE_KINDS)
    for subject in set(lagging.values()):
        outdated, parameters = await fact_supports.outdated(log, caller.workspace, subject)
        space = Space(log, caller, subject, caller.own_partition)
        facts, chosen = streams.as_subquery(space.streams([Kind.FACT], withheld=False))
        query = f"SELECT count(*) FROM {facts} s WHERE NOT starts_with(name, %(background)s) AND NOT {outdated}"
        [(served,)] = await log.db.rows(query, chosen | parameters | {"background": BACKGROUND})
        spaces[subject] = spaces[subject]._replace(memories=served)
    return sorted(spaces.values(), key=lambda row: (-row.memories, -row.sources, row.subject))
