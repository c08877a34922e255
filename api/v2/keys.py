"""Making, listing and revoking workspaces and keys: the only routes whose bodies name a workspace."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, Literal, Self, TypeVar
from uuid import UUID

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from api.context import Call
from api.fields import Identifier, Label, NotBlank, Storable, decode_cursor, encode_cursor
from api.v2.envelope import Body, Cursor, Limit, Milliseconds, Page, Reply, from_milliseconds, milliseconds, new_router
from api.v2.sessions import KeyOrPersonRoute
from events.domain.access import DEFAULT_VERBS, Verb
from events.domain.model import agent, subject_id, subject_type, user
from events.identity import administration, keys, workspaces

Row = TypeVar("Row", keys.Key, workspaces.Workspace)
Shown = TypeVar("Shown")

router = new_router("Workspaces and keys", KeyOrPersonRoute)

POSITION = TypeAdapter(tuple[float, str])

WorkspaceId = Annotated[UUID, Field(strict=False)]
Reads = Literal["own", "workspace"]


class Paging(Body):
    limit: Limit = 50
    cursor: Cursor | None = None


class CreateWorkspace(Body):
    name: Annotated[Label, NotBlank]


class CreateKey(Body):
    workspace_id: WorkspaceId | None = Field(None, description="A master key must name one.")
    name: Annotated[str, Field(max_length=128), Storable] = ""
    verbs: list[Annotated[Verb, Field(strict=False)]] = Field(sorted(DEFAULT_VERBS), min_length=1, max_length=len(Verb))
    user_id: Identifier | None = None
    agent_id: Identifier | None = None
    reads: Reads = Field("own", description="Whose memories a key that is bound to a user or an agent reads.")
    partition: Identifier | None = None
    multi_tenant: bool = False
    expires_at: Milliseconds | None = None

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if self.user_id and self.agent_id:
            raise ValueError("a key is bound to user_id or to agent_id, not both")
        return self


class ListKeys(Paging):
    workspace_id: WorkspaceId | None = None


class RevokeKey(Body):
    key_id: Label
    workspace_id: WorkspaceId | None = None


class Workspace(BaseModel):
    workspace_id: UUID
    name: str
    created_at: Milliseconds


class ApiKey(BaseModel):
    key_id: str
    workspace_id: UUID | None = Field(description="Null for a master key.")
    name: str
    verbs: list[Verb]
    user_id: str | None
    agent_id: str | None
    reads: Reads
    partition: str | None
    multi_tenant: bool
    state: Literal["active", "expired", "revoked"]
    created_at: Milliseconds
    expires_at: int | None
    revoked_at: Milliseconds | None


class NewKey(ApiKey):
    key: str = Field(description="The secret. It cannot be shown again.")


def _workspace(workspace: workspaces.Workspace) -> Workspace:
    return Workspace(workspace_id=workspace.id, name=workspace.name, created_at=milliseconds(workspace.created_at))


def _if_set(time: datetime | None) -> int | None:
    return milliseconds(time) if time else None


def _key(key: keys.Key) -> ApiKey:
    limits, subject = key.limits, key.limits.subject or ""
    return ApiKey(
        key_id=key.id,
        workspace_id=key.workspace,
        name=key.name,
        verbs=[verb for verb in Verb if verb in limits.verbs],
        user_id=subject_id(subject) if subject_type(subject) == "user" else None,
        agent_id=subject_id(subject) if subject_type(subject) == "agent" else None,
        reads="own" if subject and not limits.reads_workspace else "workspace",
        partition=limits.partition,
        multi_tenant=limits.multi_tenant,
        state=key.state,
        created_at=milliseconds(key.created_at),
        expires_at=_if_set(limits.expires_at),
        revoked_at=_if_set(key.revoked_at),
    )


def new_key(key: keys.Key, secret: str) -> NewKey:
    return NewKey(key=secret, **vars(_key(key)))


def _page(found: Sequence[Row], paging: Paging, show: Callable[[Row], Shown]) -> Page[Shown]:
    def position(row: Row) -> tuple[float, str]:
        return row.created_at.timestamp(), str(row.id)

    after = (0.0, "") if paging.cursor is None else decode_cursor(paging.cursor, POSITION)
    rest = sorted((row for row in found if position(row) > after), key=position)
    next_cursor = encode_cursor(position(rest[paging.limit - 1])) if len(rest) > paging.limit else None
    return Page(items=[show(row) for row in rest[: paging.limit]], next_cursor=next_cursor)


@router.post("/workspaces/create")
async def create_workspace(call: Call, body: CreateWorkspace) -> Reply[Workspace]:
    made = await administration.create_workspace(call.log.db, call.caller, body.name)
    return Reply(request_id=call.request_id, data=_workspace(made))


@router.post("/workspaces/list")
async def list_workspaces(call: Call, body: Paging | None = None) -> Reply[Page[Workspace]]:
    found = await administration.list_workspaces(call.log.db, call.caller)
    return Reply(request_id=call.request_id, data=_page(found, body or Paging(), _workspace))


@router.post("/keys/create")
async def create_key(call: Call, body: CreateKey) -> Reply[NewKey]:
    """A key with the `admin` verb makes keys for its own workspace, and none wider than itself."""
    limits = keys.Limits(
        verbs=frozenset(body.verbs),
        subject=user(body.user_id) if body.user_id else agent(body.agent_id) if body.agent_id else None,
        reads_workspace=body.reads == "workspace",
        partition=body.partition,
        multi_tenant=body.multi_tenant,
        expires_at=from_milliseconds(body.expires_at) if body.expires_at else None,
    )
    key, secret = await administration.create_key(call.log.db, call.caller, body.workspace_id, body.name, limits)
    return Reply(request_id=call.request_id, data=new_key(key, secret))


@router.post("/keys/list")
async def list_keys(call: Call, body: ListKeys | None = None) -> Reply[Page[ApiKey]]:
    """Oldest first. A key is shown none that is wider than itself."""
    body = body or ListKeys()
    found = await administration.list_keys(call.log.db, call.caller, body.workspace_id)
    return Reply(request_id=call.request_id, data=_page(found, body, _key))


@router.post("/keys/revoke")
async def revoke_key(call: Call, body: RevokeKey) -> Reply[ApiKey]:
    """The key stops working everywhere within 5 seconds."""
    key = await administration.revoke_key(call.log.db, call.caller, body.key_id, body.workspace_id)
    return Reply(request_id=call.request_id, data=_key(key))
