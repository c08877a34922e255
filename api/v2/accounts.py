"""Signing up, in and out, and the master key."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from api.context import Call, services_of
from api.fields import Encodable, Label, Storable
from api.v2 import sessions
from api.v2.envelope import Body, Reply, new_router
from api.v2.keys import NewKey, new_key
from events.identity import administration
from events.identity.accounts import MAX_EMAIL_CHARACTERS, Session
from events.identity.credentials import MAX_PASSWORD_CHARACTERS, MIN_PASSWORD_CHARACTERS

anyone = new_router("Accounts", sessions.OpenRoute)
signed_in = new_router("Accounts", sessions.PersonRoute)

Email = Annotated[str, Field(max_length=MAX_EMAIL_CHARACTERS), Storable]


class SignIn(Body):
    email: Email
    password: Annotated[str, Field(max_length=MAX_PASSWORD_CHARACTERS), Encodable]


class SignUp(Body):
    email: Email
    password: Annotated[str, Field(min_length=MIN_PASSWORD_CHARACTERS, max_length=MAX_PASSWORD_CHARACTERS), Encodable]
    setup_token: Label | None = Field(None, description="What the server prints until its default account is claimed.")


class Account(BaseModel):
    account_id: UUID
    email: str


class SignedOut(BaseModel):
    signed_out: bool


class Csrf(BaseModel):
    csrf_token: str
    header_name: str


def _welcome(request: Request, response: Response, session: Session) -> Reply[Account]:
    sessions.set_cookie(request, response, session)
    return Reply(request_id=request.state.request_id, data=Account(account_id=session.account, email=session.email))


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
