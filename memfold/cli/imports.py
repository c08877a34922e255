"""`import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from events.errors import Invalid
from memfold.cli.exports import LocalWorkspaceOption, import_export
from memfold.cli.options import DataDirOption
from memfold.cli.remote import EntityOption, PartitionOption, UrlOption, connect

commands = typer.Typer()


@commands.command("import")
def import_(
    source: Annotated[
        Path, typer.Argument(help="A folder, one PDF, DOCX or HTML file, or an export.", show_default=False)
    ],
    origin: Annotated[
        Literal["mem0"] | None, typer.Option("--from", help="The file holds what mem0's get_all returns.")
    ] = None,
    entity: EntityOption = None,
    agent: Annotated[str | None, typer.Option(help="With --from: the agent for records that name nobody.")] = None,
    partition: PartitionOption = None,
    paths: Annotated[bool, typer.Option("--paths", help="Keep the folder's tree, as path files.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Also replace files that were edited on the server.")
    ] = False,
    wait: Annotated[bool, typer.Option(help="Wait until the files are searchable.")] = True,
    workspace: LocalWorkspaceOption = None,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Load a folder of markdown, PDF, DOCX and HTML, memories from mem0, or an export into an empty workspace.

    For a folder, running it again stores only what changed. The exit status is 0 if the text of every such file
    is stored, and 1 if any was skipped or failed to index. An export is imported whole or not at all.
    """
    from events.domain.files.originals import BY_SUFFIX

    if origin:
        if partition is not None or paths or overwrite or workspace is not None:
            raise Invalid(
                "--from takes no --partition, --workspace, --paths or --overwrite. The key says where it goes."
            )
        raise typer.Exit(0 if _import_from_mem0(source, entity, agent, wait, data_dir, url) else 1)
    if agent is not None:
        raise Invalid("--agent goes with --from mem0.")
    if source.is_file() and source.suffix.lower() not in BY_SUFFIX:
        if entity is not None or partition is not None or paths or overwrite:
            raise Invalid(
                f"{source} is not a folder, and an export takes no --entity, --partition, --paths or --overwrite."
            )
        import_export(source, wait=wait, workspace=workspace, data_dir=data_dir, url=url)
        return
    if not (source.is_dir() or source.is_file()):
        raise Invalid(f"{source} is not a folder or a file." if source.exists() else f"{source} does not exist.")
    if workspace is not None:
        raise Invalid("--workspace is for an export. A folder goes to the key's workspace.")
    if entity is None:
        raise Invalid("--entity: name the user or customer that the files belong to.")

    from memfold.folder_import.loader import import_folder
    from memfold.folder_import.targets import MemoryFiles, PathFiles

    with connect(data_dir, url, entity, partition=partition) as memory:
        target = PathFiles(memory) if paths else MemoryFiles(memory)
        complete = import_folder(source, target, overwrite=overwrite, wait=wait)
    raise typer.Exit(0 if complete else 1)


def _import_from_mem0(
    source: Path, entity: str | None, agent: str | None, wait: bool, data_dir: Path | None, url: str | None
) -> bool:
    from memfold.mem0_import import records
    from memfold.mem0_import.loader import Import

    contents = records.read(source)
    owner = {name: value for name, value in (("user_id", entity), ("agent_id", agent)) if value}
    with connect(data_dir, url, entity, agent) as memory:
        return Import(memory, owner).run(contents, wait=wait)
