"""`reset-password` and `policy`."""

import json
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from events.errors import Invalid
from memfold.cli.local import local_caller, run_locally
from memfold.cli.options import DataDirOption, JsonOption, WorkspaceOption
from memfold.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from events.domain.policy import Policy
    from memfold.wiring import Core

commands = typer.Typer()


def _new_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("New password", hide_input=True, confirmation_prompt=True))
    try:
        return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise Invalid("password: it is not UTF-8.") from None


@commands.command("reset-password")
def reset_password(
    email: Annotated[str | None, typer.Argument(help="Default: the default account's first owner.")] = None,
    data_dir: DataDirOption = None,
) -> None:
    """Set a person's password, from a prompt or standard input, and sign them out everywhere."""
    from events.identity import accounts

    password = _new_password()
    whose = run_locally(data_dir, lambda core: accounts.reset_password(core.log.db, email, password))
    say(f"The password of {whose} is changed, and its sessions have ended.")


def _change(assignment: str) -> tuple[str, Any]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise Invalid(f"{assignment}: write a change as NAME=VALUE, such as hold_unverified=true.")
    with suppress(ValueError):
        return name, json.loads(value)
    return name, value


@commands.command()
def policy(
    assignments: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Such as hold_unverified=true.")
    ] = None,
    data_dir: DataDirOption = None,
    workspace: WorkspaceOption = "default",
    as_json: JsonOption = False,
) -> None:
    """Show a workspace's policy, after making any changes given."""
    from events.identity import administration

    changes = dict(map(_change, assignments or ()))

    async def run(core: "Core") -> "Policy":
        return await administration.change_policy(core.log.db, await local_caller(core, workspace), changes)

    current = vars(run_locally(data_dir, run))
    if as_json:
        print_json(current)
    else:
        print_table(["Name", "Value"], [(name, json.dumps(value)) for name, value in current.items()])
