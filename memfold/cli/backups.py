"""`backup` and `restore-backup`."""

from pathlib import Path
from typing import Annotated

import typer

from events.errors import AlreadyExists, MemfoldError
from memfold.cli.local import existing_settings
from memfold.cli.operations import rebuild
from memfold.cli.options import DataDirOption
from memfold.cli.terminal import say, warn

commands = typer.Typer()


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    data_dir: DataDirOption = None,
    with_master_key: Annotated[
        bool, typer.Option("--with-master-key", help="Put it in: whoever has the file can then read everything.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Save the log, accounts and keys to one file, while the server goes on answering."""
    import asyncio

    from memfold.backup.save import save
    from memfold.wiring import servers

    if file.exists() and not (overwrite and file.is_file()):
        raise AlreadyExists(f"{file} exists. Name a new file, or pass --overwrite to replace one.")
    settings = existing_settings(data_dir)
    with servers(settings) as on:
        manifest = asyncio.run(save(settings, on.database_url, file, with_master_key=with_master_key))
    say(f"Saved {manifest.tables['streams'].rows} streams and {manifest.tables['events'].rows} events to {file}.")
    if with_master_key:
        say("The master key is in it, so whoever has the file can read everything.")
    else:
        say(f"It cannot be restored without master key {manifest.master_key_name}. Keep a copy of that elsewhere.")


@commands.command()
def restore_backup(
    file: Annotated[Path, typer.Argument(help="A file that `memfold backup` wrote.")],
    data_dir: DataDirOption = None,
    master_key_file: Annotated[
        Path | None, typer.Option(help="The master.key of the folder it came from. It is copied into the new one.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Rebuild the read models now, rather than leave it to workers.")] = True,
) -> None:
    """Restore a backup into a new data folder or a database that has no memfold data."""
    import asyncio

    from memfold.backup import archive, restore
    from memfold.settings import load_settings
    from memfold.wiring import run_with_core, servers

    settings = load_settings(data_dir)
    with archive.reading(file) as (contents, manifest):
        new_key = restore.check(settings, manifest, master_key_file)
        with servers(settings) as on:
            left_out = asyncio.run(restore.restore(settings, on.database_url, contents, manifest, new_key))
            say(f"Restored {manifest.tables['streams'].rows} streams as of {manifest.taken_at:%Y-%m-%d %H:%M:%S %Z}.")
            if left_out:
                warn(f"These tables in the backup are not memfold's, and were left out: {', '.join(left_out)}.")
            say("The API keys of that time work, the old admin.key among them. `memfold keys create` makes another.")
            if (webhooks := manifest.tables.get("webhooks")) and webhooks.rows:
                say("Webhooks are paused, so that a copy calls nobody. `memfold webhooks resume` starts each again.")
            if wait:
                try:
                    run_with_core(settings, lambda core: rebuild(core, None, None))
                except MemfoldError as error:
                    warn(f"The backup is restored, but rebuilding the read models is left to workers. {error.message}")
