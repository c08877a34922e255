"""Inviting, changing and removing people, and a person's own password."""

from typing import Annotated, Any, ClassVar
from uuid import UUID

from fastapi import APIRouter, Response
from pydantic import BeforeValidator, Field

from api.dashboard.forms import Fields, Trimmed
from api.dashboard.routing import OwnerRoute, OwnRoute, new_router
from api.dashboard.visits import Visit, Visiting
from api.v2.accounts import Email
from api.v2.envelope import parse_id
from api.v2.sessions import address_of
from events.domain.access import Role
from events.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound, RateLimited
from events.identity import people
from events.identity.credentials import MIN_PASSWORD_CHARACTERS
from events.identity.people import Access

REFUSALS = (Invalid, Forbidden, NotFound, AlreadyExists, Conflict)

owners = new_router(OwnerRoute)
anyone = new_router(OwnRoute)


def _access(spelt: str) -> Access:
    role, *chosen = spelt.split()
    return Access(Role(role), frozenset(map(UUID, chosen)) or None)


class Seen(Fields):
    seen: Annotated[Access, BeforeValidator(_access)]


class Grant(Fields):
    labels: ClassVar = {"workspace_ids": "Workspaces"}

    role: Role
    everywhere: bool = False
    workspace_ids: list[UUID] = Field([])

    @property
    def access(self) -> Access:
        if self.everywhere and self.workspace_ids:
            raise Invalid("workspace_ids: tick either every workspace or some of them, not both.")
        return Access(self.role, None if self.everywhere else frozenset(self.workspace_ids))


class Invitation(Grant):
    email: Annotated[Email, Trimmed]


class Passwords(Fields):
    labels: ClassVar = {"password": "New password"}

    current_password: str
    password: str


async def _page(visit: Visit, link: str | None = None, **context: Any) -> Response:
    members = await people.members(visit.log.db, visit.caller)
    return await visit.page("people", members=members, roles=list(Role), link=link, **context)


@owners.get("/people")
async def list_people(visit: Visiting) -> Response:
    return await _page(visit)


@owners.post("/people")
async def invite(visit: Visiting) -> Response:
    try:
        wanted = visit.form.parse(Invitation)
        member, token = await people.invite(visit.log.db, visit.caller, wanted.email, wanted.access)
    except REFUSALS as error:
        return await _page(visit, problem=error)
    return await _page(visit, f"{visit.request.base_url}join?token={token}", invited=member)


@owners.post("/people/{person}")
async def change(visit: Visiting, person: str) -> Response:
    try:
        access, seen = visit.form.parse(Grant).access, visit.form.parse(Seen).seen
        changed = await people.change(visit.log.db, visit.caller, parse_id(person), access, seen=seen)
    except REFUSALS as error:
        return await _page(visit, problem=error)
    done = "Changed. Any session of theirs has ended." if changed else "Nothing was different, so nothing was changed."
    return visit.go("people", done=done)


@owners.post("/people/{person}/remove")
async def remove(visit: Visiting, person: str) -> Response:
    try:
        gone = await people.remove(visit.log.db, visit.caller, parse_id(person), seen=visit.form.parse(Seen).seen)
    except REFUSALS as error:
        return await _page(visit, problem=error)
    if gone.invited_until:
        return visit.go("people", done=f"The invitation to {gone.email} is withdrawn.")
    return visit.go("people", done=f"{gone.email} is removed and signed out. Keys that they made still work.")


@anyone.get("/password")
async def password_page(visit: Visiting) -> Response:
    return await visit.page("password", min_password=MIN_PASSWORD_CHARACTERS)


@anyone.post("/password")
async def change_password(visit: Visiting) -> Response:
    try:
        given = visit.form.parse(Passwords)
        address = address_of(visit.request)
        await visit.services.accounts.change_password(visit.session, given.current_password, given.password, address)
    except (Invalid, Forbidden, RateLimited) as error:
        return await visit.page("password", problem=error, min_password=MIN_PASSWORD_CHARACTERS)
    return visit.go("password", done="Your password is changed, and your other sessions have ended.")


router = APIRouter()
router.include_router(owners)
router.include_router(anyone)
