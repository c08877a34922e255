"""One row for each version from a file's base on."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from events.domain.files.model import File, Written
from events.domain.model import FILE_KINDS
from events.store.database import Connection, records, rows
from events.store.head import Head
from events.store.reader import Reader
from projections import tables
from projections.tables import Row


async def apply(conn: Connection, reader: Reader, schema: str, workspace: UUID, heads: Sequence[Head[Any]]) -> None:
    files = [head for head in heads if head.kind in FILE_KINDS]
    if not files:
        return
    last = await rows(
        conn,
        f"""WITH file AS (SELECT * FROM json_to_recordset(%(files)s) AS f (stream uuid, base_version bigint)),
        pruned AS (
            DELETE FROM {schema}.versions v USING file f
            WHERE v.workspace = %(workspace)s AND v.stream = ANY(%(streams)s)
              AND v.stream = f.stream AND v.version < f.base_version
        )
        SELECT f.stream, v.seq, EXISTS (
            SELECT FROM {schema}.versions
            WHERE workspace = %(workspace)s AND stream = f.stream AND version = f.base_version OFFSET 0
        ) FROM file f, LATERAL (
            SELECT seq FROM {schema}.versions WHERE workspace = %(workspace)s AND stream = f.stream
            ORDER BY version DESC LIMIT 1) v""",
        {
            "workspace": workspace,
            "streams": [head.stream for head in files],
            "files": records([{"stream": head.stream, "base_version": head.base_version} for head in files]),
        },
    )
    held = {stream: (seq, has_base) for stream, seq, has_base in last}
    await tables.insert(conn, f"{schema}.versions", await _rows(conn, reader, files, held))


async def differing(conn: Connection, reader: Reader, workspace: UUID, heads: Sequence[Head[Any]]) -> set[UUID]:
    expected = (await rows_of(conn, reader, heads))["versions"]
    return await tables.differing(conn, "history.versions", workspace, [head.stream for head in heads], expected)


async def rows_of(conn: Connection, reader: Reader, heads: Sequence[Head[Any]]) -> dict[str, list[Row]]:
    return {"versions": await _rows(conn, reader, [head for head in heads if head.kind in FILE_KINDS], {})}


async def _rows(
    conn: Connection, reader: Reader, heads: Sequence[Head[File]], held: dict[UUID, tuple[int, bool]]
) -> list[Row]:
    """The rows to add, given the seq of each file's last row and whether its base has one."""
    new: list[Row] = []
    spans = []
    for head in heads:
        after, has_base = held.get(head.stream, (0, False))
        # Later rows do not prove that it has: a prune may have taken its payload as they were being made.
        if head.base_seq and not has_base:
            base = await reader.at(conn, head.workspace, {head.stream: head.base_seq})
            new += map(_from_state, base.values())
        after = max(after, head.base_seq)
        if head.seq == after + 1 == head.state.version:  # one write behind: the head itself says it all
            new.append(_from_state(head))
        else:
            spans.append((head, after))
    if not spans:
        return new
    for (head, _), recorded in zip(spans, await reader.recorded_since(conn, heads[0].workspace, spans), strict=True):
        new += [
            {
                "workspace": head.workspace,
                "stream": head.stream,
                "version": envelope.version,
                "seq": envelope.seq,
                "size": event.size,
                "content_hash": event.content_hash,
                "op": event.op,
                "author": event.author,
                "principal": envelope.principal,
                "at": envelope.at,
            }
            for envelope, event in recorded
            if isinstance(event, Written)
        ]
    return new


def _from_state(head: Head[File]) -> Row:
    """A file's base always stands at the event that wrote a version, as this requires."""
    file = head.state
    return {
        "workspace": head.workspace,
        "stream": head.stream,
        "version": file.version,
        "seq": head.seq,
        "size": len(file.content),
        "content_hash": file.content_hash,
        "op": file.op,
        "author": file.author,
        "principal": file.principal,
        "at": head.at,
    }
