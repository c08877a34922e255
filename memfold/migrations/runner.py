"""Each `NNNN_name.sql` beside this file runs once, in order. A released one is never edited."""

import re
from collections.abc import Collection
from importlib.resources import files

from events.errors import Conflict
from events.store.database import Connection, rows

KNOWN = {entry.name: entry for entry in files("memfold.migrations").iterdir() if entry.name.endswith(".sql")}


def tables_made_by(migrations: Collection[str]) -> set[str]:
    """What tells memfold's tables from others in the same schema."""
    text = "\n".join(KNOWN[name].read_text(encoding="utf-8") for name in migrations)
    return {"migrations", *re.findall(r"^CREATE (?:UNLOGGED )?TABLE (\w+)", text, re.MULTILINE)}


def refuse_newer(applied: Collection[str], holder: str) -> None:
    if unknown := set(applied) - KNOWN.keys():
        raise Conflict(f"{holder} was written by a newer memfold (it has migration {max(unknown)}). Upgrade memfold.")


async def migrate(conn: Connection, only: Collection[str] = KNOWN) -> None:
    """Bring the database up to date, or up to an older release's migrations, in the caller's transaction."""
    await conn.execute(
        "CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY, at timestamptz NOT NULL DEFAULT now())"
    )
    applied = {name for (name,) in await rows(conn, "SELECT name FROM migrations")}
    refuse_newer(applied, "This database")
    for name in sorted(set(only) - applied):
        await conn.execute(KNOWN[name].read_text(encoding="utf-8"), prepare=False)
        await conn.execute("INSERT INTO migrations (name) VALUES (%s)", (name,))
