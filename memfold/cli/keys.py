"""`keys create`, `keys list` and `keys revoke`."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from events.domain.access import DEFAULT_VERBS, Verb
from events.domain.model import agent, user
from events.errors import Invalid
from memfold.cli.local import run_locally
from memfold.cli.options import DataDirOption, JsonOption, WorkspaceOption
from memfold.cli.terminal import err, print_json, print_table, say

if TYPE_CHECKING:
    from events.identity.keys import Key
    from events.identity.workspaces import Workspace
    from events.store.database import Connection
    from memfold.wiring import Core

T = TypeVar("T")

commands = typer.Typer()
group = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(group, name="keys")


def _in_workspace(data_dir: Path | None, name: str, work: Callable[["Connection", "Workspace"], Awaitable[T]]) -> T:
    from events.identity import workspaces

    async def run(core: "Core") -> T:
        async with core.log.db.connection() as conn:
            return await work(conn, await workspaces.find(conn, name))

    return run_locally(data_dir, run)


def _verbs(given: list[str] | None) -> frozenset[Verb]:
    try:
        return frozenset(Verb(verb.strip()) for item in given for verb in item.split(",")) if given else DEFAULT_VERBS
    except ValueError:
        raise Invalid(f"--verbs: choose from {', '.join(Verb)}.") from None


def _described(key: "Key") -> dict[str, Any]:
    verbs = [verb.value for verb in Verb if verb in key.limits.verbs]
    times = {"created_at": key.created_at, "revoked_at": key.revoked_at}
    return {"key_id": key.id, "name": key.name, **vars(key.limits), "verbs": verbs, **times}


@group.command()
def create(
    data_dir: DataDirOption = None,
    name: Annotated[str, typer.Option(help="A label for people.")] = "",
    verbs: Annotated[
        list[str] | None,
        typer.Option("--verbs", "--verb", help="Any of read,write,delete,admin. Default: the first three."),
    ] = None,
    user_id: Annotated[
        str | None, typer.Option("--user", "--entity", help="Bind it to one user, entity or space.")
    ] = None,
    agent_id: Annotated[str | None, typer.Option("--agent", help="Bind it to one agent.")] = None,
    reads_workspace: Annotated[
        bool, typer.Option("--reads-workspace", help="Let a bound key read every subject.")
    ] = False,
    partition: Annotated[str | None, typer.Option(help="Limit it to one partition.")] = None,
    multi_tenant: Annotated[
        bool, typer.Option("--multi-tenant", help="Make it name a partition on every call.")
    ] = False,
    expires_in_days: Annotated[float | None, typer.Option(min=0, max=36500)] = None,
    workspace: WorkspaceOption = "default",
    as_json: JsonOption = False,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    from events.identity import keys

    if user_id is not None and agent_id is not None:
        raise Invalid("A key is bound to --user or to --agent, not both.")
    limits = keys.Limits(
        verbs=_verbs(verbs),
        subject=user(user_id) if user_id is not None else agent(agent_id) if agent_id is not None else None,
        reads_workspace=reads_workspace,
        partition=partition,
        multi_tenant=multi_tenant,
        expires_at=None if expires_in_days is None else datetime.now(UTC) + timedelta(days=expires_in_days),
    )
    key, secret = _in_workspace(
        data_dir, workspace, lambda conn, ws: keys.create(conn, ws.account, ws.id, name, limits)
    )
    if as_json:
        print_json({"key": secret, **_described(key)})
    else:
        say(secret)
        err.print(f"Its id is {key.id}. Keep the key now: it cannot be shown again.")


@group.command("list")
def list_keys(
    data_dir: DataDirOption = None, workspace: WorkspaceOption = "default", as_json: JsonOption = False
) -> None:
    """List a workspace's keys."""
    from events.identity import keys

    found = _in_workspace(data_dir, workspace, lambda conn, ws: keys.of_workspace(conn, ws.id))
    if as_json:
        print_json([_described(key) for key in found])
        return
    print_table(
        ["Id", "Name", "Verbs", "Subject", "Partition", "State"],
        [
            (
                key.id,
                key.name,
                ",".join(_described(key)["verbs"]),
                key.limits.subject,
                key.limits.partition,
                key.state,
            )
            for key in found
        ],
    )


@group.command()
def revoke(key_id: str, data_dir: DataDirOption = None, workspace: WorkspaceOption = "default") -> None:
    """Revoke a key by its id. By the time this ends, it works nowhere."""
    import asyncio

    from events.identity import keys

    key = _in_workspace(data_dir, workspace, lambda conn, ws: keys.revoke(conn, ws.id, key_id))
    asyncio.run(keys.until_forgotten())
    say(f"Revoked {key.id}.")
