"""`tail`."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from events.errors import Invalid
from memfold.cli.formats import label, when, whose
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import AgentOption, EntityOption, PartitionOption, UrlOption, connect
from memfold.cli.terminal import Piece, note, print_json, print_lines, warn
from memfold.cli.writers import KeyOption, PrincipalOption, SessionOption, TaskOption

if TYPE_CHECKING:
    from memfold_client import Memory, Writes
    from memfold_client.history_results import Change

commands = typer.Typer()

RECONNECT_SECONDS = 1


@commands.command()
def tail(
    entity: EntityOption = None,
    agent: AgentOption = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with the oldest change.")] = False,
    cursor: Annotated[str | None, typer.Option(help="Begin after the change that --json gave this cursor.")] = None,
    follow: Annotated[bool, typer.Option(help="Keep waiting for changes.")] = True,
    key: KeyOption = None,
    principal: PrincipalOption = None,
    session: SessionOption = None,
    task: TaskOption = None,
    partition: PartitionOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Print changes as they happen, until Ctrl-C. With --json, one object a line."""
    from memfold_client import Writes

    by = Writes(key_id=key, principal=principal, session_id=session, task_id=task)
    if from_start and cursor is not None:
        raise Invalid("Give --from-start or --cursor, not both.")
    from_now = cursor is None and not from_start
    if from_now and not follow:
        raise Invalid("--no-follow: say where to begin, with --from-start or --cursor.")
    with connect(data_dir, url, entity, agent, partition) as memory:
        if follow:
            now = memory.feed.now()  # in any case, since a server that was never there is not worth waiting for
            note("Following changes. Ctrl-C stops.")
            changes = _following(memory, now if from_now else cursor, by)
        else:
            changes = memory.feed.changes(cursor, by=by)
        for change in changes:
            if as_json:
                print_json(change)
            else:
                print_lines([_line(change)])


def _following(memory: "Memory", cursor: str | None, by: "Writes") -> Iterator["Change"]:
    """Outlasts a restart of the server, and misses nothing."""
    from memfold_client import ServerError, TransportError

    warned = False
    while True:
        try:
            for change in memory.feed.changes(cursor, follow=True, by=by):
                cursor, warned = change.cursor, False
                yield change
        except (TransportError, ServerError) as error:
            if not warned:
                warn(f"Trying again until the server is back. {error}")
            warned = True
            time.sleep(RECONNECT_SECONDS)


def _line(change: "Change") -> list[Piece]:
    subject = whose(change.user_id or change.agent_id, change.partition)
    return [
        (when(change.at), "yellow"),
        (f"  {change.type:16}  ", "red" if change.seq is None else "none"),
        (f"{subject} " if subject else "", "magenta"),
        (label(change), "bold"),
        f" v{change.version}" if change.version else "",
        (f"  {change.principal}" if change.principal else "", "cyan"),
    ]
