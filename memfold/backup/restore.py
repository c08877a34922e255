"""Restoring a backup into a database that has no memfold data, in one transaction."""

from pathlib import Path
from zipfile import ZipFile

import psycopg
from psycopg import sql

from events.errors import Conflict, Invalid, Unavailable
from memfold import master_keys
from memfold.backup import archive, tables
from memfold.bootstrap import begin, connect, prepare
from memfold.migrations.runner import migrate, refuse_newer
from memfold.requirements import installed_in
from memfold.settings import Settings
from projections import registry
from workers.webhooks import endpoints

BACKUP = "This backup"


def check(settings: Settings, manifest: archive.Manifest, key_file: Path | None) -> str | None:
    """Refuse what cannot be restored, before anything is made. Returns the master key if the folder lacks it."""
    refuse_newer(manifest.migrations, BACKUP)
    name = manifest.master_key_name
    brought = master_keys.read(key_file, name, BACKUP) if key_file else manifest.master_key
    if master_keys.find(settings, name, BACKUP):
        return None
    if brought is None:
        raise Invalid(
            f"{BACKUP} is encrypted under master key {name}, which is not in it. "
            "Pass --master-key-file with the master.key of the folder it came from, or set MEMFOLD_MASTER_KEY."
        )
    return brought


async def restore(
    settings: Settings, database_url: str, file: ZipFile, manifest: archive.Manifest, new_key: str | None
) -> list[str]:
    """Load the tables as the backup's release had them, then migrate. Every stream is left waiting for a worker.

    Returns the tables that were left out: memfold 0.1.0 also saved those of other programs in its database.
    """
    try:
        async with connect(database_url, "the restore, and kept none of it") as conn:
            await conn.execute(tables.SETTINGS)
            await begin(conn)
            if await installed_in(conn):
                raise Conflict(
                    "The target is not empty: it has memfold data. Restore into a new data folder, or a new database."
                )
            await migrate(conn, only=manifest.migrations)
            order = await tables.columns(conn, manifest.migrations)
            # Migrations put in rows of their own.
            await conn.execute(sql.SQL("TRUNCATE {}").format(sql.SQL(", ").join(map(sql.Identifier, order))))
            for table in filter(manifest.tables.__contains__, order):
                with file.open(archive.member(table)) as source:
                    await tables.copy_in(conn, table, manifest.tables[table].columns, source)
                await conn.execute(sql.SQL("ANALYZE {}").format(sql.Identifier(table)))
            for sequence in manifest.sequences.keys() & await tables.sequences(conn, order):
                await conn.execute("SELECT setval(%s::regclass, %s)", (sequence, manifest.sequences[sequence]))
            # A copy must not take the original's wake-ups from a Redis that they share.
            await conn.execute("UPDATE installation SET id = gen_random_uuid()")
            await conn.execute("DELETE FROM read_models WHERE schema <> ALL(%s)", (list(registry.NAMES),))
            if new_key:
                master_keys.keep(settings, new_key)
            await prepare(conn, settings)
            await endpoints.pause_restored(conn)
            return sorted(manifest.tables.keys() - order.keys())
    except psycopg.Error as error:
        cause = error.diag.message_primary or str(error).splitlines()[0]
        raise Unavailable(f"Postgres refused the restore, and kept none of it: {cause}") from error
