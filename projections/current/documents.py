"""Listing and counting documents, of which the current version of each memory file is one."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from events.commands.documents import KINDS
from events.domain.access import Caller, Verb
from events.domain.files.memory_files import doc_id
from events.domain.files.model import File
from events.domain.model import Kind
from events.store import conditions, streams
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.log import Log
from projections import progress
from projections.current.facets import Condition, DocumentFilter, facets_of
from projections.queried import tables_for


class Record(NamedTuple):
    """All about a document but its text. The fields are columns of `current.files`."""

    stream: UUID
    kind: str
    partition: str
    subject: str
    name: str
    version: int
    revision: int
    size: int
    content_hash: bytes
    updated_at: datetime
    attributes: dict[str, Any]
    facets: dict[str, Any]

    @classmethod
    def of(cls, head: Head[File]) -> "Record":
        file = head.state
        return cls(
            stream=head.stream,
            kind=head.kind,
            partition=file.place.partition,
            subject=file.place.subject,
            name=file.place.name,
            version=file.version,
            revision=file.revision,
            size=len(file.content),
            content_hash=file.content_hash,
            updated_at=file.updated_at,
            attributes=file.attributes,
            facets=facets_of(head),
        )

    @property
    def id(self) -> UUID:
        return doc_id(self.stream, self.version) if self.kind == Kind.MEMORY_FILE else self.stream

    @property
    def created_at(self) -> datetime:
        return datetime.fromtimestamp(self.facets["created"], UTC)


class Indexed(NamedTuple):
    chunks: int = 0
    vectors: int = 0


async def _active(log: Log, caller: Caller, subjects: list[str] | None = None) -> Condition:
    """The active documents that the caller may read, as `FROM ... f WHERE ...`."""
    caller.require(Verb.READ)
    tables = await tables_for(log, [caller.workspace], KINDS, caller.readable_subjects(subjects))
    condition, parameters = conditions.readable(caller, "f")
    condition += " AND f.kind IN ('memory_file', 'document') AND f.live"
    if subjects is not None:
        condition += " AND f.subject = ANY(%(subjects)s)"
    return f"FROM {tables['current.files']} f WHERE {condition}", parameters | tables.parameters | {
        "subjects": subjects
    }


async def list_documents(
    log: Log,
    caller: Caller,
    *,
    entity: str | None,
    partition: str | None,
    where: DocumentFilter,
    offset: int,
    limit: int,
) -> tuple[list[Record], int]:
    """A page of the active documents, newest first, and how many there are."""
    caller.check_partition(partition)
    filtered, values = where.condition() or ("true", {})
    active, parameters = await _active(log, caller, None if entity is None else caller.subjects_named(entity))
    if partition is not None:
        active += " AND f.partition = %(partition)s"
    chosen = f"{active} AND {filtered}"
    parameters |= {**values, "partition": partition, "offset": offset, "limit": limit}
    [(total,)] = await log.db.rows(f"SELECT count(*) {chosen}", parameters)
    found = await log.db.rows(
        f"""SELECT {", ".join(Record._fields)} {chosen}
        ORDER BY (facets->'created')::float8 DESC, stream OFFSET %(offset)s LIMIT %(limit)s""",
        parameters,
    )
    return [Record(*row) for row in found], total


async def partitions(log: Log, caller: Caller) -> dict[str, int]:
    """How many active documents each named partition holds."""
    active, parameters = await _active(log, caller)
    query = f"SELECT partition, count(*) {active} AND partition <> '' GROUP BY 1 ORDER BY 1"
    return dict(await log.db.rows(query, parameters))


def lookalikes(names: Collection[str]) -> list[list[str]]:
    """Groups of partitions that differ only in case, spaces or punctuation, and so may be slips."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault("".join(filter(str.isalnum, name.casefold())), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


async def totals(log: Log, caller: Caller) -> tuple[int, int]:
    """How many active documents the caller may read, and how many vectors they have."""
    active, parameters = await _active(log, caller)
    [(documents,)] = await log.db.rows(f"SELECT count(*) {active}", parameters)
    query = f"""SELECT count(embedding) FROM (SELECT workspace, stream {active}) f
        JOIN search.passages USING (workspace, stream)"""
    [(vectors,)] = await log.db.rows(query, parameters)
    return documents, vectors


async def indexed(log: Log, workspace: UUID, documents: Sequence[Record]) -> dict[UUID, Indexed]:
    """By stream, what the search index holds of these documents so far. Of a past version it holds nothing."""
    ids, versions = [document.stream for document in documents], [document.version for document in documents]
    heads, parameters = streams.as_subquery(streams.Selection(workspace=workspace, streams=ids))

    async def count(conn: Connection) -> list[Any]:
        await progress.hold(conn, ["search"], "read")
        return await rows(
            conn,
            f"""SELECT d.stream, p.* FROM unnest(%(streams)s::uuid[], %(versions)s::bigint[]) AS d (stream, version)
            JOIN {heads} s USING (stream, version), LATERAL (SELECT count(*), count(embedding) FROM search.passages
                WHERE workspace = %(workspace)s AND stream = d.stream) p""",
            parameters | {"versions": versions},
        )

    return {stream: Indexed(*counts) for stream, *counts in await log.db.transact(count)}
