"""`export`, and the half of `import` that reads an export."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import orjson
import typer

from events.domain.model import agent as agent_subject
from events.domain.model import user
from events.errors import Invalid, MemfoldError
from memfold.cli.local import local_caller, run_locally
from memfold.cli.options import DataDirOption
from memfold.cli.remote import AgentOption, EntityOption, connect
from memfold.cli.terminal import err, inert, say, warn

if TYPE_CHECKING:
    from memfold.wiring import Core

commands = typer.Typer()

ServerOption = Annotated[
    str | None, typer.Option("--url", help="Go through this server, with MEMFOLD_API_KEY. Default: MEMFOLD_URL.")
]
LocalWorkspaceOption = Annotated[
    str | None, typer.Option("--workspace", help="Work on the database itself, in the workspace of this name or id.")
]


def _goes_by_key(url: str | None, workspace: str | None) -> bool:
    if url and workspace:
        raise Invalid("--workspace works on the database itself. With --url, the key decides the workspace.")
    return not workspace and bool(url or os.environ.get("MEMFOLD_URL") or os.environ.get("MEMFOLD_API_KEY"))


def _tally(counts: Mapping[Any, int]) -> str:
    kinds = ", ".join(f"{kind} {count}" for kind, count in sorted(counts.items()))
    total = sum(counts.values())
    return f"{total} item{'' if total == 1 else 's'}" + (f" ({kinds})" if kinds else "")


@contextmanager
def _output(path: Path | None) -> Iterator[IO[bytes]]:
    """A file appears only once it is whole, and only its owner can read it."""
    try:
        if path is None:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".memfold-export-") as folder:
            partial = Path(folder, "partial")
            partial.touch(0o600)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise Invalid(f"Cannot write {path or 'to standard output'}: {error.strerror}.") from None


@commands.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Default: standard output.", show_default=False)] = None,
    entity: EntityOption = None,
    agent: AgentOption = None,
    partition: Annotated[str | None, typer.Option(help="Only this partition.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    workspace: LocalWorkspaceOption = None,
    data_dir: DataDirOption = None,
    url: ServerOption = None,
) -> None:
    """Write out a workspace, or one subject, with all its history, as JSON Lines.

    It reads the database itself, and is complete, unless --url, MEMFOLD_URL or MEMFOLD_API_KEY makes it a key's export.
    """
    if entity is not None and agent is not None:
        raise Invalid("Name --entity or --agent, not both.")
    if any(name is not None and not name.strip() for name in (entity, agent, partition)):
        raise Invalid("--entity, --agent and --partition must not be blank.")
    if file and file.exists() and not (overwrite and file.is_file()):
        raise Invalid(f"{file} exists. Pass --overwrite to replace it." if file.is_file() else f"{file} is not a file.")
    if file is None and sys.stdout.isatty():
        raise Invalid("Name a file to write, or redirect the output.")

    async def locally(core: "Core") -> Any:
        from events.transfer import exporter

        subject = user(entity) if entity else agent_subject(agent) if agent else None
        caller = await local_caller(core, workspace or "default")
        async with aclosing(exporter.export(core.log, caller.within(partition), subject)) as pieces:
            async for piece in pieces:
                output.write(piece)
        return orjson.loads(piece)["items"]  # the last is the end line

    with _output(file) as output:
        if _goes_by_key(url, workspace):
            with connect(data_dir, url, entity, agent, partition) as memory:
                exported = memory.workspace.export(output)
            counts = exported.items
            warn(
                f"This is a key's export: it lacks raw messages, pending versions and {exported.withheld_count} "
                "withheld items. For a complete one, pass --workspace on the server, or use the dashboard."
            )
        else:
            counts = run_locally(data_dir, locally)
    err.print(inert(f"Exported {_tally(counts)}" + (f" to {file}." if file else ".")))


def import_export(path: Path, *, wait: bool, workspace: str | None, data_dir: Path | None, url: str | None) -> None:
    from events.transfer import archive

    try:
        file = path.open("rb")
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None

    def report(counts: Mapping[Any, int], waits: bool) -> None:
        say(f"Imported {_tally(counts)}.")
        err.print(
            "Waiting until search has them; it is safe to stop." if waits else "Search follows once a worker runs."
        )

    async def locally(core: "Core") -> None:
        from events.store import tasks
        from events.transfer import importer

        caller = await local_caller(core, workspace or "default")
        imported = await importer.import_file(core.log, caller, file)
        waits = wait and bool(core.settings.database_url or core.settings.folder.server_url())
        report(imported.counts, waits)
        while waits:
            task = await tasks.wait(core.log.db, core.log.news, caller, imported.task, tasks.MAX_WAIT_SECONDS)
            if task.status == "failed":
                raise MemfoldError(f"Task {task.id} failed: {task.error}")
            waits = not task.ended

    with file:
        try:
            archive.check(file)  # before an upload, or a database's start
        except Invalid as error:
            hint = " For memories from mem0, pass --from mem0." * (path.suffix == ".json")
            raise Invalid(error.message + hint) from None
        if not _goes_by_key(url, workspace):
            run_locally(data_dir, locally)
            return
        with connect(data_dir, url) as memory:
            imported = memory.workspace.import_(file)
            if imported.verdicts_dropped:
                warn(f"A key imports no verdicts: {imported.verdicts_dropped} approvals or rejections were left out.")
            report(imported.items, wait)
            if wait:
                imported.wait(float("inf"))
