"""Taking a backup from one snapshot, while the server goes on."""

from importlib.metadata import version
from pathlib import Path

from psycopg import sql

from events.errors import NotFound
from events.store.database import rows
from memfold import master_keys
from memfold.backup import archive, tables
from memfold.bootstrap import connect
from memfold.settings import Settings


async def save(settings: Settings, database_url: str, path: Path, *, with_master_key: bool) -> archive.Manifest:
    """It migrates nothing, so a new release can back up an old database as it is."""
    async with connect(database_url, "the backup") as conn:
        await conn.set_autocommit(True)
        await conn.execute(tables.SESSION)
        columns = await tables.columns(conn)
        if "installation" not in columns:
            raise NotFound("There is no memfold data in this database.")
        await conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # Before the snapshot, so that a migration is either over or waits. Writes do not wait.
        everything = sql.SQL(", ").join(map(tables.named, columns))
        await conn.execute(sql.SQL("LOCK {} IN ACCESS SHARE MODE").format(everything))
        columns = await tables.columns(conn)
        [(now, key_name)] = await rows(conn, "SELECT now(), master_key FROM installation")
        sequences = """SELECT sequencename::text, last_value FROM pg_sequences
            WHERE schemaname = 'public' AND last_value IS NOT NULL"""
        manifest = archive.Manifest(
            memfold=version("memfold"),
            taken_at=now,
            migrations=[name for (name,) in await rows(conn, "SELECT name FROM migrations ORDER BY name")],
            master_key_name=key_name,
            master_key=master_keys.require(settings, key_name) if with_master_key else None,
            tables={},
            sequences=dict(await rows(conn, sequences)),
        )
        with archive.writing(path) as file:
            for table, names in columns.items():
                with file.open(archive.member(table), "w", force_zip64=True) as target:
                    count = await tables.copy_out(conn, table, names, target)
                manifest.tables[table] = archive.Table(columns=names, rows=count)
            file.writestr(archive.MANIFEST, manifest.model_dump_json(indent=2))
    return manifest
