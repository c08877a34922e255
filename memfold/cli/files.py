"""`outline`, `append` and `edit`, for a memory file or a path file."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated

import typer

from events.errors import Conflict, Invalid
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import AgentOption, EntityOption, PartitionOption, UrlOption, connect
from memfold.cli.terminal import note, print_json, print_lines, say

if TYPE_CHECKING:
    from memfold_client import Memory
    from memfold_client.file_results import File

commands = typer.Typer()

FileArgument = Annotated[str, typer.Argument(help="A memory file's name, or a /path.", show_default=False)]
AuthorOption = Annotated[str | None, typer.Option(help="Who history says wrote it.")]


@commands.command()
def outline(
    file: FileArgument,
    entity: EntityOption = None,
    agent: AgentOption = None,
    partition: PartitionOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """List a file's headings, with their lines."""
    with connect(data_dir, url, entity, agent, partition) as memory:
        sections = memory.files.read(file, outline=True).sections
    if as_json:
        print_json(sections)
    elif sections:
        print_lines(
            [f"{'#' * one.level} {one.heading}", (f"  lines {one.start_line}-{one.end_line}", "dim")]
            for one in sections
        )
    else:
        note("It has no headings.")


@commands.command()
def append(
    file: FileArgument,
    text: Annotated[str | None, typer.Argument(help="Default: standard input.", show_default=False)] = None,
    section: Annotated[str | None, typer.Option(help="Add it under this heading.")] = None,
    entity: EntityOption = None,
    agent: AgentOption = None,
    author: AuthorOption = None,
    partition: PartitionOption = None,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Add lines to the end of a file, or of a section. Either is created if it is missing."""
    text = _decoded(sys.stdin.buffer.read(), "Standard input") if text is None else text
    with connect(data_dir, url, entity, agent, partition) as memory:
        if section is None:
            written = memory.files.append(file, text, author=author)
        else:
            written = memory.files.append_section(file, section, text, author=author)
    say(f"{file} is at version {written.version}.")


@commands.command()
def edit(
    file: FileArgument,
    entity: EntityOption = None,
    agent: AgentOption = None,
    author: AuthorOption = None,
    partition: PartitionOption = None,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Open a file in $VISUAL or $EDITOR, and merge what you save with what others wrote meanwhile."""
    from memfold_client import NotFoundError

    with connect(data_dir, url, entity, agent, partition) as memory:
        try:
            before = memory.files.read(file)
        except NotFoundError:
            before = None
        handle, name = tempfile.mkstemp(prefix="memfold-", suffix=PurePosixPath(file).suffix[:16])
        with os.fdopen(handle, "wb") as opened:
            opened.write(before.content.encode() if before else b"")
        draft = Path(name)
        try:
            _run_editor(draft)
            say(_save(memory, file, before, draft, author))
        except BaseException:
            if draft.is_file() and draft.read_bytes() != (before.content.encode() if before else b""):
                note(f"Your text is kept in {draft}.")
            else:
                draft.unlink(missing_ok=True)
            raise
        draft.unlink()


def _run_editor(draft: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Through the shell, as git does it, since the setting may hold arguments.
    if status := subprocess.run(f"{editor} {shlex.quote(str(draft))}", shell=True).returncode:
        raise Invalid(f"The editor ({editor}) ended with status {status}. Nothing was written.")


def _save(memory: "Memory", file: str, before: "File | None", draft: Path, author: str | None) -> str:
    from memfold_client import MergeConflictError

    text = _decoded(draft.read_bytes(), "The saved text")
    if text == (before.content if before else ""):
        return "Nothing was changed."
    if before is None:
        return f"{file} is at version {memory.files.write(file, text, create=True, author=author).version}."
    try:
        saved = memory.files.merge(before.file_id, text, base_content=before.content, author=author)
    except MergeConflictError as conflict:
        draft.write_bytes(conflict.marked_content.encode())
        raise Conflict(f"{conflict.message} The kept text has both sides, between markers.") from None
    return f"{file} is at version {saved.version}{', merged with what others wrote' * saved.merged}."


def _decoded(data: bytes, what: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise Invalid(f"{what} is not UTF-8, at byte {error.start}. Nothing was written.") from None
