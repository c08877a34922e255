"""`sync`. Its options are declared in the client, which runs it without the server's package too."""

from pathlib import Path

import typer

from memfold.cli.remote import connect

commands = typer.Typer()


@commands.command(add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def sync(context: typer.Context) -> None:
    """Keep a folder and a subject's path files in step, both ways."""
    from memfold_client.sync import command

    parser = command.new_parser("memfold sync")
    parser.add_argument("--data-dir", type=Path, help="the data folder of a server on this machine")
    options = parser.parse_args(context.args)
    with connect(options.data_dir, options.url, options.entity) as memory:
        status = command.run(memory, options)
    raise typer.Exit(status)
