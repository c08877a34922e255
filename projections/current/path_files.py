"""Listing path files."""

from datetime import datetime
from typing import NamedTuple

from events.commands.space import Space
from events.domain.access import Verb
from events.domain.files.path_files import check_path
from events.domain.model import Kind
from events.store import streams
from projections.current.offset_pages import Page, page_of
from projections.queried import tables_for


class Listed(NamedTuple):
    path: str
    size: int  # in characters
    version: int
    updated_at: datetime


async def list_files(space: Space, prefix: str, *, offset: int, limit: int) -> Page[Listed]:
    check_path(prefix, "prefix", is_prefix=True)
    space.require(Verb.READ)
    tables = await tables_for(space.log, [space.workspace], [Kind.PATH_FILE], [space.subject])
    # Paths come from the log's own table: workers project a moved directory a few files at a time.
    paths, parameters = streams.as_subquery(space.streams([Kind.PATH_FILE], prefix=prefix))
    query = f"""SELECT s.name, f.characters, f.version, f.updated_at, s.stream, s.seq, f.version < s.version
        FROM {paths} s JOIN {tables["current.files"]} f USING (workspace, stream)"""
    page = await page_of(space.log.db, query, parameters | tables.parameters, "name", offset, limit)
    listed = {stream: Listed(*row) for *row, stream, _, _ in page.items}
    # A file that was rewritten since the catch-up must not show an old version at a path that it got later.
    if rewritten := {stream: seq for *_, stream, seq, is_behind in page.items if is_behind}:
        async with space.log.db.connection() as conn:
            heads = await space.log.reader.at(conn, space.workspace, rewritten)
        for stream, head in heads.items():
            file = head.state
            listed[stream] = Listed(file.place.name, len(file.content.decode()), file.version, file.updated_at)
    return page.holding(list(listed.values()))
