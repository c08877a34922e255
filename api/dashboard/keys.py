"""Making and revoking keys."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, ClassVar, Literal

from fastapi import Response
from pydantic import Field

from api.dashboard.forms import Fields, Trimmed
from api.dashboard.routing import OwnerRoute, new_router
from api.dashboard.visits import PAGE_SIZE, Number, Visit, Visiting
from api.fields import Label, Text
from events.domain.access import DEFAULT_VERBS, Verb
from events.domain.model import agent, user
from events.errors import AlreadyExists, Invalid
from events.identity import administration
from events.identity.keys import Limits

router = new_router(OwnerRoute)


class NewKey(Fields):
    labels: ClassVar = {
        "verbs": "It may",
        "days": "Expires",
        **dict.fromkeys(("subject", "user_id", "agent_id"), "User or agent id"),
    }

    name: Annotated[Label, Trimmed]
    verbs: list[Verb] = Field([])
    bound_to: Literal["", "user", "agent"] = ""
    subject: Annotated[Text, Trimmed] = ""
    reads_workspace: bool = False
    partition: Annotated[Text, Trimmed] = ""
    multi_tenant: bool = False
    days: int = Field(0, ge=0, le=3650)

    def limits(self) -> Limits:
        if self.subject and not self.bound_to:
            raise Invalid("subject: say whether that id is a user's or an agent's, or leave it empty.")
        return Limits(
            verbs=frozenset(self.verbs),
            subject={"": None, "user": user(self.subject), "agent": agent(self.subject)}[self.bound_to],
            reads_workspace=self.reads_workspace,
            partition=self.partition or None,
            multi_tenant=self.multi_tenant,
            expires_at=datetime.now(UTC) + timedelta(days=self.days) if self.days else None,
        )


async def _page(visit: Visit, page: int = 1, secret: str | None = None, **context: Any) -> Response:
    keys = await administration.list_keys(visit.log.db, visit.caller)
    keys.sort(key=lambda key: (key.state == "active", key.created_at), reverse=True)
    return await visit.page(
        "keys",
        keys=keys[(page - 1) * PAGE_SIZE :][:PAGE_SIZE],
        page=page,
        has_more=len(keys) > page * PAGE_SIZE,
        has_master=any(key.workspace is None and key.state == "active" for key in keys),
        secret=secret,
        verbs=list(Verb),
        default_verbs=DEFAULT_VERBS,
        **context,
    )


@router.get("/keys")
async def list_keys(visit: Visiting, page: Number = 1) -> Response:
    return await _page(visit, page)


@router.post("/keys")
async def create_key(visit: Visiting) -> Response:
    """The secret is in this reply alone: a redirect would have to store it somewhere."""
    db, caller = visit.log.db, visit.caller
    try:
        if visit.form.get("master"):
            _, secret = await administration.create_master_key(db, caller)
        else:
            wanted = visit.form.parse(NewKey)
            _, secret = await administration.create_key(db, caller, caller.workspace, wanted.name, wanted.limits())
    except (Invalid, AlreadyExists) as error:
        return await _page(visit, problem=error)
    return await _page(visit, secret=secret)


@router.post("/keys/{key}/revoke")
async def revoke_key(visit: Visiting, key: str) -> Response:
    keys = await administration.list_keys(visit.log.db, visit.caller)
    was_revoked = any(one.id == key and one.revoked_at for one in keys)
    await administration.revoke_key(visit.log.db, visit.caller, key)
    return visit.go_back("keys", done="The key had been revoked already." if was_revoked else "The key is revoked.")
