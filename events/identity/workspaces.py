"""Workspaces and their policies."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID, uuid4

from pydantic import TypeAdapter

from events.database import Connection, rows
from events.errors import AlreadyExists, NotFound

DEFAULT_NAME = "default"
COLUMNS = "id, account, name, created_at"


@dataclass(frozen=True)
class Workspace:
    id: UUID
    account: UUID
    name: str
    created_at: datetime


@dataclass(frozen=True)
class Policy:
    hold_unverified: bool = False  # withhold all that keys write until a person approves it


POLICY = TypeAdapter(Policy)


async def create(conn: Connection, account: UUID, name: str) -> Workspace:
    found = await rows(
        conn,
        f"INSERT INTO workspaces (id, account, name) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING RETURNING {COLUMNS}",
        (uuid4(), account, name),
    )
    if not found:
        raise AlreadyExists("name: the account already has a workspace of that name.")
    return Workspace(*found[0])


async def create_default(conn: Connection) -> Workspace | None:
    """The default account and its workspace, unless they exist."""
    query = "INSERT INTO accounts (id, is_default) VALUES (%s, true) ON CONFLICT DO NOTHING RETURNING id"
    found = await rows(conn, query, (uuid4(),))
    return await create(conn, found[0][0], DEFAULT_NAME) if found else None


async def find(conn: Connection, name_or_id: str) -> Workspace:
    """Any workspace by its id, or one of the default account's by its name."""
    found = await rows(
        conn,
        f"""SELECT {COLUMNS} FROM workspaces WHERE id::text = %(wanted)s
        OR (name = %(wanted)s AND account = (SELECT id FROM accounts WHERE is_default))""",
        {"wanted": name_or_id},
    )
    if not found:
        raise NotFound(f"There is no workspace {name_or_id!r}.")
    return Workspace(*found[0])


async def policy(conn: Connection, workspace: UUID) -> Policy:
    [(stored,)] = await rows(conn, "SELECT policy FROM workspaces WHERE id = %s", (workspace,))
    return POLICY.validate_python(stored)
