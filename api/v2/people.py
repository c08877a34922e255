"""An account's people, for its owners."""

from typing import Annotated
from uuid import UUID

from pydantic import BaseModel, Field

from api.context import Call
from api.v2.accounts import Email
from api.v2.envelope import Body, Milliseconds, Reply, milliseconds, new_router, parse_id
from api.v2.sessions import PersonRoute
from api.v2.shapes import ItemId
from events.domain.access import Role
from events.identity import people
from events.identity.people import Access, Member

router = new_router("People", PersonRoute)


class Grant(Body):
    role: Role = Field(strict=False)
    workspace_ids: Annotated[list[ItemId], Field(min_length=1, max_length=1000)] | None = Field(
        None, description="By default, all that the account has or gets."
    )

    @property
    def access(self) -> Access:
        chosen = [parse_id(one, "workspace_ids: there is no such workspace.") for one in self.workspace_ids or ()]
        return Access(self.role, frozenset(chosen) or None)


class Invite(Grant):
    email: Email


class PersonId(Body):
    id: ItemId = Field(description="Of a person or an invitation.")


class Change(PersonId, Grant):
    pass


class Person(BaseModel):
    id: UUID
    email: str
    role: Role
    workspace_ids: list[UUID] | None
    invited_until: Milliseconds | None = Field(description="Null once they have joined.")


class People(BaseModel):
    items: list[Person]


class Invitation(Person):
    invitation_token: str = Field(description="For `account/join`, or the page `/join?token=`. It is shown once.")


class Changed(BaseModel):
    changed: bool


def _person(member: Member) -> Person:
    return Person(
        id=member.id,
        email=member.email,
        role=member.access.role,
        workspace_ids=member.access.columns[1],
        invited_until=milliseconds(member.invited_until) if member.invited_until else None,
    )


@router.post("/people/list")
async def list_people(call: Call, body: Body | None = None) -> Reply[People]:
    """People and open invitations, by email."""
    members = await people.members(call.log.db, call.caller)
    return Reply(request_id=call.request_id, data=People(items=list(map(_person, members))))


@router.post("/people/invite")
async def invite_person(call: Call, body: Invite) -> Reply[Invitation]:
    """The token works once, within a week. memfold sends no email: pass it on yourself."""
    member, token = await people.invite(call.log.db, call.caller, body.email, body.access)
    return Reply(request_id=call.request_id, data=Invitation(**dict(_person(member)), invitation_token=token))


@router.post("/people/change")
async def change_person(call: Call, body: Change) -> Reply[Changed]:
    """Give a person another role or other workspaces, which ends their sessions."""
    changed = await people.change(call.log.db, call.caller, parse_id(body.id), body.access)
    return Reply(request_id=call.request_id, data=Changed(changed=changed))


@router.post("/people/remove")
async def remove_person(call: Call, body: PersonId) -> Reply[Person]:
    """Remove a person, which ends their sessions, or withdraw an invitation."""
    removed = await people.remove(call.log.db, call.caller, parse_id(body.id))
    return Reply(request_id=call.request_id, data=_person(removed))
