"""Workspaces and their policies."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_type_hints
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, create_model

from events.domain.policy import Policy
from events.errors import AlreadyExists, Invalid, NotFound
from events.store.database import Connection, rows

DEFAULT_NAME = "default"
COLUMNS = "id, account, name, created_at"


@dataclass(frozen=True)
class Workspace:
    id: UUID
    account: UUID
    name: str
    created_at: datetime


POLICY = TypeAdapter(Policy)

# A factory keeps a default out of the schema: a field that is left out stays as it is.
_OPTIONAL_FIELDS: dict[str, Any] = {
    name: (hint, Field(default_factory=lambda: None))
    for name, hint in get_type_hints(Policy, include_extras=True).items()
}
PolicyChanges: Any = create_model(
    "PolicyChanges", __config__=ConfigDict(strict=True, extra="forbid"), **_OPTIONAL_FIELDS
)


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


async def of_account(conn: Connection, account: UUID) -> list[Workspace]:
    query = f"SELECT {COLUMNS} FROM workspaces WHERE account = %s ORDER BY created_at, id"
    return [Workspace(*row) for row in await rows(conn, query, (account,))]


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


async def change_policy(conn: Connection, workspace: UUID, changes: Mapping[str, Any]) -> Policy:
    try:
        checked = PolicyChanges.model_validate(changes).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        problem = error.errors()[0]
        known = f"a policy has only {', '.join(_OPTIONAL_FIELDS)}"
        cause = known if problem["type"] == "extra_forbidden" else problem["msg"]
        raise Invalid(f"{problem['loc'][0]}: {cause}.") from None
    query = "UPDATE workspaces SET policy = policy || %s WHERE id = %s RETURNING policy"
    [(stored,)] = await rows(conn, query, (Jsonb(checked), workspace))
    return POLICY.validate_python(stored)
