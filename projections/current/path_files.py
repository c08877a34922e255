"""Listing path files."""

from datetime import datetime
from typing import NamedTuple

from events.access import Verb
from events.files.path_files import check_path
from events.model import Kind
from events.sources.space import Space
from projections.current.pages import Page, page_of
from projections.projecting import catch_up


class Listed(NamedTuple):
    path: str
    size: int  # in characters
    version: int
    updated_at: datetime


async def list_files(space: Space, prefix: str, *, offset: int, limit: int) -> Page[Listed]:
    check_path(prefix, "prefix", is_prefix=True)
    space.require(Verb.READ)
    await catch_up(space.log, [space.workspace], [Kind.PATH_FILE], [space.subject])
    # Paths come from the log's own table: workers project a moved directory a few files at a time.
    query = f"""SELECT s.name, f.characters, f.version, f.updated_at
        FROM streams s JOIN current.files f USING (workspace, stream)
        WHERE {space.sources([Kind.PATH_FILE])} AND starts_with(s.name, %(prefix)s)"""
    page = await page_of(space.log.db, query, space.parameters(prefix=prefix), "name", offset, limit)
    return page.holding([Listed(*row) for row in page.items])
