"""Taking a backup from one snapshot, while the server goes on."""

from importlib.metadata import version
from pathlib import Path

from psycopg import sql

from events.errors import NotFound
from events.store.database import Connection, rows
from events.store.server import connection_settings
from memfold import master_keys
from memfold.backup import archive, tables
from memfold.bootstrap import connect
from memfold.migrations.runner import refuse_newer
from memfold.requirements import installed_in
from memfold.settings import Settings


async def save(settings: Settings, database_url: str, path: Path, *, with_master_key: bool) -> archive.Manifest:
    """It migrates nothing, so a new release can back up an old database as it is."""
    async with connect(database_url, "the backup") as conn:
        if not (home := await installed_in(conn)):
            raise NotFound("There is no memfold data in this database.")
        own_schema = connection_settings([home], "LOCAL")
        await conn.execute(own_schema)
        columns = await tables.columns(conn, await _applied(conn))
        await conn.commit()
        await conn.execute(
            f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; {own_schema}; {tables.SETTINGS}"
        )
        # Before the snapshot, so that a migration is either over or waits. Writes do not wait.
        everything = sql.SQL(", ").join(map(sql.Identifier, columns))
        await conn.execute(sql.SQL("LOCK {} IN ACCESS SHARE MODE").format(everything))
        migrations = await _applied(conn)
        columns = await tables.columns(conn, migrations)
        [(now, key_name)] = await rows(conn, "SELECT now(), master_key FROM installation")
        manifest = archive.Manifest(
            memfold=version("memfold"),
            taken_at=now,
            migrations=migrations,
            master_key_name=key_name,
            master_key=master_keys.require(settings, key_name) if with_master_key else None,
            tables={},
            sequences={
                name: last for name, last in (await tables.sequences(conn, columns)).items() if last is not None
            },
        )
        with archive.writing(path) as file:
            for table, names in columns.items():
                with file.open(archive.member(table), "w", force_zip64=True) as target:
                    count = await tables.copy_out(conn, table, names, target)
                manifest.tables[table] = archive.Table(columns=names, rows=count)
            file.writestr(archive.MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


async def _applied(conn: Connection) -> list[str]:
    applied = [name for (name,) in await rows(conn, "SELECT name FROM migrations ORDER BY name")]
    refuse_newer(applied, "This database")
    return applied
