"""`expire`."""

from datetime import datetime
from typing import Annotated

import typer

from events.errors import Invalid
from memfold.cli.formats import when
from memfold.cli.item_names import AHEAD_HELP, ItemArgument, named, time_ahead
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import AgentOption, EntityOption, PartitionOption, UrlOption, connect
from memfold.cli.terminal import print_json, say

commands = typer.Typer()


@commands.command()
def expire(
    item: ItemArgument,
    at: Annotated[
        datetime | None,
        typer.Option(parser=time_ahead, metavar="TIME", help=AHEAD_HELP),
    ] = None,
    never: Annotated[bool, typer.Option("--never", help="Take its expiry away.")] = False,
    entity: EntityOption = None,
    agent: AgentOption = None,
    partition: PartitionOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Have a file or a memory deleted at a time. It can be restored afterwards."""
    if (at is None) != never:
        raise Invalid("Give either --at or --never.")
    with connect(data_dir, url, entity, agent, partition) as memory:
        names = named(item)
        if "id" in names:
            done = memory.memories.expire(names["id"], at or "never")
        else:
            done = memory.files.expire(names["file"], at or "never")
    if as_json:
        print_json(done)
    else:
        say(f"{item} expires at {when(done.expires_at)}." if done.expires_at else f"{item} does not expire.")
