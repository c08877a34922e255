"""Each `NNNN_name.sql` beside this file runs once, in order. A released one is never edited."""

from importlib.resources import files

from events.database import Connection, rows
from events.errors import Conflict


async def migrate(conn: Connection) -> None:
    """Bring the database up to date, in the caller's transaction."""
    known = {entry.name: entry for entry in files("memfold.migrations").iterdir() if entry.name.endswith(".sql")}
    await conn.execute(
        "CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY, at timestamptz NOT NULL DEFAULT now())"
    )
    applied = {name for (name,) in await rows(conn, "SELECT name FROM migrations")}
    if unknown := applied - known.keys():
        raise Conflict(
            f"This database was written by a newer memfold (it has migration {max(unknown)}). Upgrade memfold."
        )
    for name in sorted(known.keys() - applied):
        await conn.execute(known[name].read_text(encoding="utf-8"), prepare=False)
        await conn.execute("INSERT INTO migrations (name) VALUES (%s)", (name,))
