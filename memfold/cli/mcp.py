"""`mcp`."""

from functools import partial

import typer

from events.errors import MemfoldError
from memfold.cli.options import DataDirOption
from memfold.cli.remote import EntityOption, PartitionOption, UrlOption, locate

commands = typer.Typer()


@commands.command()
def mcp(
    entity: EntityOption = None,
    partition: PartitionOption = None,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Give a desktop client the memory tools: MCP over standard input and output, for a running server.

    With --entity, or a key bound to a subject, the model names no user.
    """
    import asyncio

    import memfold_client
    from api.mcp.stdio import Relay

    try:
        asyncio.run(Relay(partial(locate, data_dir, url), entity, partition).serve())
    except memfold_client.MemfoldError as error:
        raise MemfoldError(str(error)) from None
