"""Counts and listings over many streams."""

from events.store.database import Database


async def count(db: Database) -> int:
    """Of every workspace."""
    return int((await db.rows("SELECT count(*) FROM streams"))[0][0])
