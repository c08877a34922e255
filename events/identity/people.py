"""An account's people and invitations, as its owners manage them."""

import re
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from events.domain.access import Caller, Role
from events.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound
from events.identity import workspaces
from events.identity.credentials import digest
from events.store.database import Connection, Database, rows

INVITATION_LIFETIME = timedelta(days=7)
MAX_EMAIL_CHARACTERS = 254
EMAIL = re.compile(r"[^@\s]+@[^@\s]+")


class Access(NamedTuple):
    role: Role
    workspaces: frozenset[UUID] | None = None  # None is all that the account has or gets

    @classmethod
    def stored(cls, role: str, chosen: list[UUID] | None) -> "Access":
        return cls(Role(role), None if chosen is None else frozenset(chosen))

    @property
    def columns(self) -> tuple[str, list[UUID] | None]:
        return self.role.value, None if self.workspaces is None else sorted(self.workspaces)

    def is_within(self, caller: Caller) -> bool:
        return caller.member_of is None or (self.workspaces is not None and self.workspaces <= caller.member_of)


@dataclass(frozen=True)
class Member:
    id: UUID
    email: str
    access: Access
    invited_until: datetime | None = None  # None once they have joined


def canonical(email: str) -> str:
    return unicodedata.normalize("NFC", email).strip().lower()


def checked_email(email: str) -> str:
    email = canonical(email)
    if len(email) > MAX_EMAIL_CHARACTERS or not (EMAIL.fullmatch(email) and email.isprintable()):
        raise Invalid("email: it is not an email address.")
    return email


def principal_of(email: str) -> str:
    return f"person:{email}"


async def members(db: Database, caller: Caller) -> list[Member]:
    """Those whom the caller manages: an owner of some workspaces manages the people who have no others."""
    caller.require_owner()
    async with db.connection() as conn:
        return [member for member in await _all(conn, caller.account) if member.access.is_within(caller)]


async def invite(db: Database, caller: Caller, email: str, access: Access) -> tuple[Member, str]:
    """The invitation, and the token that accepts it. It replaces an earlier one to the same address."""
    caller.require_owner()
    email, token = checked_email(email), f"invite_{secrets.token_hex(24)}"

    async def work(conn: Connection) -> Member:
        earlier = next((one for one in await _locked(conn, caller, access) if one.email == email), None)
        if earlier and not (earlier.invited_until and earlier.access.is_within(caller)):
            raise AlreadyExists("email: that person is already in this account, or invited to it.")
        query = "DELETE FROM invitations WHERE account = %s AND (email = %s OR expires_at <= now())"
        await conn.execute(query, (caller.account, email))
        [(id_, until)] = await rows(
            conn,
            """INSERT INTO invitations (id, digest, account, email, role, workspaces, invited_by, expires_at)
            VALUES (%s, %s, %s, %s, %s, %s, %s, now() + %s) RETURNING id, expires_at""",
            (
                uuid4(),
                digest(token),
                caller.account,
                email,
                *access.columns,
                caller.actor.principal,
                INVITATION_LIFETIME,
            ),
        )
        return Member(id_, email, access, until)

    return await db.transact(work), token


async def change(db: Database, caller: Caller, id_: UUID, access: Access, *, seen: Access | None = None) -> bool:
    """Whether anything was different. If so, their sessions end, and so do the invitations that they sent."""
    caller.require_owner()

    async def work(conn: Connection) -> bool:
        everyone = await _locked(conn, caller, access)
        member = _managed(caller, everyone, id_, seen)
        if member.access == access:
            return False
        await _release(conn, caller, everyone, member)
        table = "invitations" if member.invited_until else "people"
        await conn.execute(f"UPDATE {table} SET (role, workspaces) = (%s, %s) WHERE id = %s", (*access.columns, id_))
        return True

    return await db.transact(work)


async def remove(db: Database, caller: Caller, id_: UUID, *, seen: Access | None = None) -> Member:
    """A person or an invitation. What they wrote stays under their name, and keys that they made keep working."""
    caller.require_owner()

    async def work(conn: Connection) -> Member:
        everyone = await _locked(conn, caller)
        member = _managed(caller, everyone, id_, seen)
        await _release(conn, caller, everyone, member)
        await conn.execute(f"DELETE FROM {'invitations' if member.invited_until else 'people'} WHERE id = %s", (id_,))
        return member

    return await db.transact(work)


async def _all(conn: Connection, account: UUID) -> list[Member]:
    found: list[Any] = await rows(
        conn,
        """SELECT id, email, role, workspaces, NULL FROM people WHERE account = %(account)s UNION ALL
        SELECT id, email, role, workspaces, expires_at FROM invitations
        WHERE account = %(account)s AND expires_at > now() ORDER BY email""",
        {"account": account},
    )
    return [Member(id_, email, Access.stored(role, chosen), until) for id_, email, role, chosen, until in found]


async def _locked(conn: Connection, caller: Caller, granted: Access | None = None) -> list[Member]:
    """Everyone, once the caller has the account's turn and may grant this."""
    await conn.execute("SELECT FROM accounts WHERE id = %s FOR NO KEY UPDATE", (caller.account,))
    if granted and granted.workspaces is not None:
        if not granted.workspaces:
            raise Invalid("workspace_ids: choose at least one workspace, or all of them.")
        if not granted.workspaces <= {one.id for one in await workspaces.of_account(conn, caller.account)}:
            raise NotFound("workspace_ids: there is no such workspace.")
    if granted and not granted.is_within(caller):
        raise Forbidden("workspace_ids: you can give only the workspaces that you have yourself.")
    return await _all(conn, caller.account)


def _managed(caller: Caller, everyone: list[Member], id_: UUID, seen: Access | None) -> Member:
    member = next((one for one in everyone if one.id == id_ and one.access.is_within(caller)), None)
    if member is None:
        raise NotFound("There is no such person or invitation.")
    if seen not in (None, member.access):
        raise Conflict(f"Somebody changed what {member.email} may do after you saw it, so nothing was changed.")
    return member


async def _release(conn: Connection, caller: Caller, everyone: list[Member], member: Member) -> None:
    """Before a person's access changes."""
    if member.invited_until:
        return
    if [one for one in everyone if one.access == Access(Role.OWNER) and not one.invited_until] == [member]:
        raise Conflict("The account needs an owner of every workspace. Make somebody else one first.")
    await conn.execute("DELETE FROM sessions WHERE person = %s", (member.id,))
    query = "DELETE FROM invitations WHERE account = %s AND invited_by = %s"
    await conn.execute(query, (caller.account, principal_of(member.email)))
