"""Signing up, in and out, passwords, and the master key."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from api.context import Call, services_of
from api.fields import Encodable, Label, Storable
from api.v2 import sessions
from api.v2.envelope import Body, Reply, new_router
from api.v2.keys import NewKey, new_key
from events.domain.access import Role
from events.identity import administration
from events.identity.accounts import Session
from events.identity.credentials import MAX_PASSWORD_CHARACTERS, MIN_PASSWORD_CHARACTERS
from events.identity.people import MAX_EMAIL_CHARACTERS

anyone = new_router("Accounts", sessions.OpenRoute)
signed_in = new_router("Accounts", sessions.PersonRoute)

Email = Annotated[str, Field(max_length=MAX_EMAIL_CHARACTERS), Storable]
Password = Annotated[str, Field(max_length=MAX_PASSWORD_CHARACTERS), Encodable]
NewPassword = Annotated[str, Field(min_length=MIN_PASSWORD_CHARACTERS, max_length=MAX_PASSWORD_CHARACTERS), Encodable]


class SignIn(Body):
    email: Email
    password: Password


class SignUp(Body):
    email: Email
    password: NewPassword
    setup_token: Label | None = Field(None, description="What the server prints until its default account is claimed.")


class Join(Body):
    invitation_token: Label
    password: NewPassword


class ChangePassword(Body):
    current_password: Password
    new_password: NewPassword


class Account(BaseModel):
    account_id: UUID
    email: str
    role: Role


class SignedOut(BaseModel):
    signed_out: bool


class Csrf(BaseModel):
    csrf_token: str
    header_name: str


def _welcome(request: Request, response: Response, session: Session) -> Reply[Account]:
    sessions.set_cookie(request, response, session)
    return Reply(request_id=request.state.request_id, data=_account(session))


def _account(session: Session) -> Account:
    return Account(account_id=session.account, email=session.email, role=session.access.role)


@anyone.post("/account/sign-up")
async def sign_up(request: Request, response: Response, body: SignUp) -> Reply[Account]:
    """Claim the default account with the set-up token or, where sign-up is open, make a new one. Sets the cookie."""
    accounts, address = services_of(request).accounts, sessions.address_of(request)
    return _welcome(request, response, await accounts.sign_up(body.email, body.password, body.setup_token, address))


@anyone.post("/account/sign-in")
async def sign_in(request: Request, response: Response, body: SignIn) -> Reply[Account]:
    """Sets the cookie. Failed attempts are throttled."""
    accounts, address = services_of(request).accounts, sessions.address_of(request)
    return _welcome(request, response, await accounts.sign_in(body.email, body.password, address))


@anyone.post("/account/join")
async def join(request: Request, response: Response, body: Join) -> Reply[Account]:
    """Accept an invitation, and choose a password. Sets the cookie."""
    accounts, address = services_of(request).accounts, sessions.address_of(request)
    return _welcome(request, response, await accounts.join(body.invitation_token, body.password, address))


@signed_in.post("/account/password")
async def change_password(
    request: Request, call: Call, session: sessions.SignedIn, body: ChangePassword
) -> Reply[Account]:
    """Change your own password. Your other sessions end."""
    address = sessions.address_of(request)
    await call.services.accounts.change_password(session, body.current_password, body.new_password, address)
    return Reply(request_id=call.request_id, data=_account(session))


@signed_in.post("/account/sign-out")
async def sign_out(
    call: Call, session: sessions.SignedIn, response: Response, body: Body | None = None
) -> Reply[SignedOut]:
    await call.services.accounts.sign_out(session)
    sessions.clear_cookie(response)
    return Reply(request_id=call.request_id, data=SignedOut(signed_out=True))


@signed_in.get("/account/csrf-token")
async def csrf_token(call: Call, session: sessions.SignedIn, response: Response) -> Reply[Csrf]:
    """The token that every other request with this cookie must send."""
    response.headers["Cache-Control"] = "no-store"
    return Reply(request_id=call.request_id, data=Csrf(csrf_token=session.csrf_token, header_name=sessions.CSRF_HEADER))


@signed_in.post("/account/master-key")
async def master_key(call: Call, body: Body | None = None) -> Reply[NewKey]:
    """Make the account's one master key. It cannot be shown again."""
    key, secret = await administration.create_master_key(call.log.db, call.caller)
    return Reply(request_id=call.request_id, data=new_key(key, secret))


router = APIRouter()
router.include_router(anyone)
router.include_router(signed_in)
