"""`people`: who can sign in to the dashboard."""

from typing import TYPE_CHECKING, Annotated

import typer

from events.domain.access import Caller, Role
from events.errors import NotFound
from memfold.cli.local import local_caller, run_locally
from memfold.cli.options import DataDirOption
from memfold.cli.terminal import note, print_table, say

if TYPE_CHECKING:
    from events.identity.people import Access, Member
    from memfold.wiring import Core

commands = typer.Typer()
group = typer.Typer(no_args_is_help=True)
commands.add_typer(group, name="people", help="Invite, change and remove the default account's people.")

Email = Annotated[str, typer.Argument(show_default=False)]
RoleOption = Annotated[Role, typer.Option(show_default=False)]
Workspaces = Annotated[list[str] | None, typer.Option("--workspace", help="Repeatable. By default, every one.")]


async def _grant(core: "Core", role: Role, names: list[str] | None) -> tuple[Caller, "Access"]:
    from events.identity.people import Access

    chosen = [(await local_caller(core, name)).workspace for name in names or ()]
    return await local_caller(core, "default"), Access(role, frozenset(chosen) or None)


async def _member(core: "Core", caller: Caller, email: str) -> "Member":
    from events.identity import people

    for member in await people.members(core.log.db, caller):
        if member.email == people.canonical(email):
            return member
    raise NotFound(f"The account has no person or invitation with the email {email}.")


@group.command("list")
def list_people(data_dir: DataDirOption = None) -> None:
    """List the people and the open invitations."""
    from events.identity import administration, people

    async def run(core: "Core") -> list[tuple[str, ...]]:
        caller = await local_caller(core, "default")
        names = {one.id: one.name for one in await administration.list_workspaces(core.log.db, caller)}
        return [
            (
                member.email,
                member.access.role,
                ", ".join(sorted(names[one] for one in member.access.workspaces or ())) or "all",
                "invited" if member.invited_until else "joined",
            )
            for member in await people.members(core.log.db, caller)
        ]

    print_table(["Email", "Role", "Workspaces", "State"], run_locally(data_dir, run))


@group.command()
def invite(email: Email, role: RoleOption, workspaces: Workspaces = None, data_dir: DataDirOption = None) -> None:
    """Print the path of a link that works once, within a week."""
    from events.identity import people

    async def run(core: "Core") -> str:
        caller, access = await _grant(core, role, workspaces)
        return (await people.invite(core.log.db, caller, email, access))[1]

    say(f"/join?token={run_locally(data_dir, run)}")
    note("Put the server's address before this, and send it to them. It cannot be shown again.")


@group.command()
def change(email: Email, role: RoleOption, workspaces: Workspaces = None, data_dir: DataDirOption = None) -> None:
    """Give a person a role and workspaces in place of those that they have."""
    from events.identity import people

    async def run(core: "Core") -> bool:
        caller, access = await _grant(core, role, workspaces)
        return await people.change(core.log.db, caller, (await _member(core, caller, email)).id, access)

    say("Changed. Their sessions have ended." if run_locally(data_dir, run) else "That is what they have already.")


@group.command()
def remove(email: Email, data_dir: DataDirOption = None) -> None:
    """Remove a person, or withdraw an invitation."""
    from events.identity import people

    async def run(core: "Core") -> "Member":
        caller = await local_caller(core, "default")
        return await people.remove(core.log.db, caller, (await _member(core, caller, email)).id)

    invited = run_locally(data_dir, run).invited_until
    say("The invitation is withdrawn." if invited else "Removed. Their sessions have ended.")
