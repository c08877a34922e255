"""`relearn`."""

from typing import Annotated

import typer

from events.errors import Invalid
from memfold.cli.formats import counted
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import AgentOption, EntityOption, UrlOption, connect
from memfold.cli.terminal import note, print_json, say

commands = typer.Typer()


@commands.command()
def relearn(
    entity: EntityOption = None,
    agent: AgentOption = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every subject of the key's workspace.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the messages.")] = False,
    wait: Annotated[bool, typer.Option(help="Until the new facts are searchable.")] = True,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Have the language model read stored messages again, after adding or changing it."""
    if everyone == (entity is not None or agent is not None):
        raise Invalid("Name one subject with --entity or --agent, or pass --all.")
    with connect(data_dir, url, entity, agent) as memory:
        found = memory.workspace.relearn(dry_run=dry_run)
        if as_json:
            print_json(found)
        else:
            what = f"{counted(found.messages, 'message')} ({counted(found.characters, 'character')})"
            say(f"Would send {what} to the language model." if dry_run else f"Queued {what} for the language model.")
            if found.skipped:
                say(f"Skipped: {found.skipped}, which are erased or whose memory was withheld, edited or ended.")
        if wait and found.task_id and found.messages:
            note(f"Waiting for task {found.task_id}; it is safe to stop.")
            memory.tasks.wait(found.task_id, float("inf"))
            note("The new facts are searchable.")
