"""Finding the batches of a session, which are named after it and have ids that rise."""

from uuid import UUID

from events.domain.messages.model import Messages, emptied_name
from events.domain.model import Kind, Place
from events.store import streams
from events.store.database import Connection
from events.store.head import Head
from events.store.reader import Reader
from events.store.streams import Selection


async def latest(
    conn: Connection, reader: Reader, workspace: UUID, place: Place, limit: int, *, before: UUID | None = None
) -> list[Head[Messages]]:
    """Of the session that `place` names, the newest first."""
    selection = _batches(workspace, place, ids_to=before and UUID(int=before.int - 1))
    return await _heads(conn, reader, workspace, await streams.nearest(conn, selection, limit))


async def following(conn: Connection, reader: Reader, batch: Head[Messages], limit: int) -> list[Head[Messages]]:
    """The next ones in its session, in order."""
    if not batch.state.session:
        return []
    selection = _batches(batch.workspace, batch.state.place, ids_from=UUID(int=batch.stream.int + 1))
    return await _heads(conn, reader, batch.workspace, await streams.nearest(conn, selection, limit, ascending=True))


def _batches(workspace: UUID, place: Place, **ids: UUID | None) -> Selection:
    names = [place.name, emptied_name(place.name)]
    return Selection.around(workspace, Kind.BATCH, place, names=names, holds_name=False, **ids)


async def _heads(conn: Connection, reader: Reader, workspace: UUID, ids: list[UUID]) -> list[Head[Messages]]:
    heads = await reader.heads(conn, workspace, ids) if ids else {}
    return [heads[stream] for stream in ids if stream in heads]
