"""The `memfold` command. Its modules import the server lazily, so that `--help` and remote commands start fast."""

import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from events.errors import MemfoldError
from memfold.cli.terminal import fail

COMMAND_MODULES = (
    "memfold.cli.serve",
    "memfold.cli.operations",
    "memfold.cli.backups",
    "memfold.cli.keys",
    "memfold.cli.imports",
    "memfold.cli.sync",
    "memfold.cli.exports",
    "memfold.cli.files",
    "memfold.cli.history",
    "memfold.cli.restore",
    "memfold.cli.undo",
    "memfold.cli.expiry",
    "memfold.cli.search",
    "memfold.cli.memories",
    "memfold.cli.relearn",
    "memfold.cli.tail",
    "memfold.cli.webhooks",
    "memfold.cli.accounts",
    "memfold.cli.people",
    "memfold.cli.mcp",
)

BUNDLED = Path(__file__).parents[1] / "bundled"  # where the wheel has its copy of the client


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"memfold {version('memfold')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if BUNDLED.is_dir():
        sys.path.insert(0, str(BUNDLED))  # a client that is installed too may be of another release
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal's encoding may lack a user's letters
    app = typer.Typer(
        help="A self-hosted memory server for AI agents.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in COMMAND_MODULES:
        app.add_typer(import_module(module).commands)
    try:
        app(prog_name="memfold")
    except MemfoldError as error:
        fail(error.message)
        sys.exit(1)
