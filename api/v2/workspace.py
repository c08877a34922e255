"""A workspace's policy and usage."""

from api.context import Call
from api.v2.envelope import Reply, new_router
from api.v2.sessions import KeyOrPersonRoute
from events.identity import administration
from events.identity.workspaces import Policy, PolicyChanges

router = new_router("Workspace", KeyOrPersonRoute)


@router.post("/workspace/policy")
async def policy(call: Call, body: PolicyChanges | None = None) -> Reply[Policy]:  # type: ignore[valid-type]
    """With an empty body, read the policy. A signed-in person changes the fields that the body names."""
    if changes := dict(body.model_dump(exclude_unset=True) if body else {}):  # type: ignore[attr-defined]
        current = await administration.change_policy(call.log.db, call.caller, changes)
    else:
        current = await administration.read_policy(call.log.db, call.caller)
    return Reply(request_id=call.request_id, data=current)
