"""A workspace's policy and usage."""

from uuid import UUID

from pydantic import BaseModel, Field

from api.context import Call
from api.v2.envelope import Body, Milliseconds, Reply, milliseconds, new_router
from api.v2.sessions import KeyOrPersonRoute
from events.domain.access import Period, Use
from events.domain.policy import Policy
from events.identity import administration
from events.identity.workspaces import PolicyChanges
from events.store.model_state import ModelUsage
from projections.stats.usage import usage

router = new_router("Workspace", KeyOrPersonRoute)


class Allowance(BaseModel):
    workspace_id: UUID
    use: Use
    limit: int
    period: Period
    used: int = Field(description="In this period, since the allowance was set.")
    resets_at: Milliseconds


class Usage(BaseModel):
    writes: int = Field(description="Requests that succeeded, since the workspace was made.")
    retrievals: int
    stored_bytes: int = Field(description="Of text, with every kept version of a file, in what the key may read.")
    allowances: list[Allowance]
    language_model: ModelUsage = Field(description="The calls that it answered, and their tokens.")


@router.post("/workspace/policy")
async def policy(call: Call, body: PolicyChanges | None = None) -> Reply[Policy]:
    """With an empty body, read the policy. A signed-in person changes the fields that the body names."""
    if changes := dict(body.model_dump(exclude_unset=True) if body else {}):
        current = await administration.change_policy(call.log.db, call.caller, changes)
    else:
        current = await administration.read_policy(call.log.db, call.caller)
    return Reply(request_id=call.request_id, data=current)


@router.post("/workspace/usage")
async def workspace_usage(call: Call, body: Body | None = None) -> Reply[Usage]:
    """What the workspace has used. For a master key, the sum over the account's workspaces."""
    found = await usage(call.log, call.services.meter, call.caller)
    allowances = [
        Allowance(
            workspace_id=one.allowance.workspace,
            use=one.allowance.use,
            limit=one.allowance.limit,
            period=one.allowance.period,
            used=one.used,
            resets_at=milliseconds(one.resets_at),
        )
        for one in found.allowances
    ]
    return Reply(request_id=call.request_id, data=Usage(**vars(found) | {"allowances": allowances}))
