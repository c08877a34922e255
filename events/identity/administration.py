"""Who may make workspaces and keys, and change a policy."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.policy import Policy
from events.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound
from events.identity import keys, workspaces
from events.identity.keys import Key, Limits
from events.identity.workspaces import Workspace
from events.store.database import Connection, Database


def _runs_account(caller: Caller) -> bool:
    return caller.is_master or (caller.is_owner and caller.member_of is None)


def _require_account(caller: Caller) -> None:
    if not _runs_account(caller):
        raise Forbidden("This takes the account's master key, or a signed-in owner of every workspace.")


async def create_master_key(db: Database, caller: Caller) -> tuple[Key, str]:
    caller.require_owner()
    _require_account(caller)

    async def create(conn: Connection) -> tuple[Key, str]:
        if any(key.workspace is None and not key.revoked_at for key in await keys.of_account(conn, caller.account)):
            raise AlreadyExists("The account has a master key already. Revoke it to make another.")
        return await keys.create(conn, caller.account, None, "master", Limits(frozenset({Verb.READ, Verb.ADMIN})))

    return await db.transact(create)


async def create_workspace(db: Database, caller: Caller, name: str) -> Workspace:
    _require_account(caller)
    async with db.connection() as conn:
        return await workspaces.create(conn, caller.account, name)


async def list_workspaces(db: Database, caller: Caller) -> list[Workspace]:
    if caller.role is None:
        _require_account(caller)
    async with db.connection() as conn:
        found = await workspaces.of_account(conn, caller.account)
    return [one for one in found if caller.member_of is None or one.id in caller.member_of]


def _spanned(caller: Caller, workspace: UUID) -> UUID:
    if workspace not in caller.workspaces:
        raise NotFound("workspace_id: there is no such workspace.")
    return workspace


async def _ceiling(conn: Connection, caller: Caller) -> Limits:
    """The limits of the widest key that the caller may make, see or revoke."""
    if caller.is_master or caller.is_owner:
        return Limits(frozenset(Verb))
    return (await keys.get(conn, caller.actor.key_id)).limits


async def create_key(
    db: Database, caller: Caller, workspace: UUID | None, name: str, limits: Limits
) -> tuple[Key, str]:
    caller.require(Verb.ADMIN)
    if workspace is None and (caller.is_master or len(caller.workspaces) > 1):
        raise Invalid("workspace_id: name the workspace that the key is for.")
    workspace = _spanned(caller, workspace or caller.workspace)
    async with db.connection() as conn:
        if excess := limits.excess_over(await _ceiling(conn, caller)):
            raise Forbidden(f"{excess}: a key cannot make one that is wider than itself.")
        return await keys.create(conn, caller.account, workspace, name, limits)


async def list_keys(db: Database, caller: Caller, workspace: UUID | None = None) -> list[Key]:
    """Oldest first. With no workspace named, whoever runs the account is shown its master keys too."""
    caller.require(Verb.ADMIN)
    shown: set[UUID | None] = {_spanned(caller, workspace)} if workspace else set(caller.workspaces)
    if workspace is None and _runs_account(caller):
        shown.add(None)
    async with db.connection() as conn:
        ceiling, found = await _ceiling(conn, caller), await keys.of_account(conn, caller.account)
    return [key for key in found if key.workspace in shown and not key.limits.excess_over(ceiling)]


async def key_names(db: Database, caller: Caller) -> dict[str, str]:
    """The names of the workspace's keys, by id, so that anyone who is signed in can tell who wrote what."""
    assert caller.role, "only for a signed-in person"
    async with db.connection() as conn:
        found = await keys.of_account(conn, caller.account)
    return {key.id: key.name for key in found if key.workspace in caller.workspaces}


async def revoke_key(db: Database, caller: Caller, key_id: str, workspace: UUID | None = None) -> Key:
    for key in await list_keys(db, caller, workspace):
        if key.id == key_id:
            async with db.connection() as conn:
                revoked = await keys.revoke(conn, key.workspace, key.id)
            await keys.until_forgotten()
            return revoked
    raise NotFound("There is no such key.")


async def read_policy(db: Database, caller: Caller) -> Policy:
    caller.require(Verb.READ)
    async with db.connection() as conn:
        return await workspaces.policy(conn, caller.workspace)


async def change_policy(db: Database, caller: Caller, changes: Mapping[str, Any], *, seen: str | None = None) -> Policy:
    """A policy is what holds keys in check, so no key changes it. `seen` is the digest of the one that was shown."""
    caller.require_owner()

    async def change(conn: Connection) -> Policy:
        await conn.execute("SELECT FROM workspaces WHERE id = %s FOR NO KEY UPDATE", (caller.workspace,))
        if seen not in (None, (await workspaces.policy(conn, caller.workspace)).digest):
            raise Conflict("Somebody changed the policy after you opened this page, so nothing was saved.")
        return await workspaces.change_policy(conn, caller.workspace, changes)

    return await db.transact(change)
