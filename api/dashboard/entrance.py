"""Setting up, and signing up, in and out."""

import hmac
import re
import secrets
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from api.context import services_of
from api.dashboard.errors import status_of
from api.dashboard.forms import STALE_FORM, TOKEN_FIELD, Form
from api.dashboard.templating import html
from api.dashboard.visits import PageRoute, Visiting, see_other
from api.fields import Text
from api.v2 import sessions
from api.v2.accounts import Email
from events.errors import AlreadyExists, CsrfFailed, Forbidden, Invalid, MemfoldError, RateLimited, Unauthenticated
from events.identity.credentials import MIN_PASSWORD_CHARACTERS

Door = Literal["setup", "sign-in", "sign-up"]

# There is no session yet to derive a token from, so these forms must repeat a cookie of their own.
FORM_COOKIE = "memfold_form"
OWN_PAGE = re.compile(r"/w/[!-~]*")

anyone = APIRouter()
signed_in = APIRouter(route_class=PageRoute)


class Credentials(BaseModel):
    email: Email
    password: str
    setup_token: Text = ""


async def _page(
    request: Request, door: Door, sent: Form | None = None, problem: MemfoldError | None = None
) -> Response:
    accounts = services_of(request).accounts
    token = request.cookies.get(FORM_COOKIE) or secrets.token_urlsafe(32)
    context = {
        "door": door,
        "email": sent.get("email") if sent else "",
        "setup_token": sent.get("setup_token") if sent else "",
        "problem": problem,
        "csrf_token": token,
        "request_id": request.state.request_id,
        "open_signup": accounts.open_signup,
        "awaits_setup": await accounts.awaits_setup(),
        "min_password": MIN_PASSWORD_CHARACTERS,
    }
    page = html("entrance", context, status_of(problem))
    page.set_cookie(FORM_COOKIE, token, httponly=True, samesite="lax")
    return page


async def _enter(request: Request, door: Door) -> Response:
    form = await Form.read(request, PageRoute.max_form_bytes)
    expected = request.cookies.get(FORM_COOKIE)
    if not (expected and hmac.compare_digest(expected.encode(), form.get(TOKEN_FIELD).encode())):
        raise CsrfFailed(STALE_FORM)
    accounts, address = services_of(request).accounts, sessions.address_of(request)
    try:
        given = form.parse(Credentials)
        if door == "sign-in":
            session = await accounts.sign_in(given.email, given.password, address)
        else:
            token = given.setup_token.strip() if door == "setup" else None
            session = await accounts.sign_up(given.email, given.password, token, address)
    except (Invalid, Unauthenticated, Forbidden, AlreadyExists, RateLimited) as error:
        return await _page(request, door, form, error)
    wanted = request.query_params.get("next", "")
    welcome = see_other(wanted if OWN_PAGE.fullmatch(wanted) else "/")
    sessions.set_cookie(request, welcome, session)
    return welcome


@anyone.get("/setup")
async def setup_page(request: Request) -> Response:
    return await _page(request, "setup") if await services_of(request).accounts.awaits_setup() else see_other("/")


@anyone.get("/sign-in")
async def sign_in_page(request: Request) -> Response:
    accounts = services_of(request).accounts
    if await accounts.awaits_setup() and not accounts.open_signup:
        return see_other("/setup")
    return await _page(request, "sign-in")


@anyone.get("/sign-up")
async def sign_up_page(request: Request) -> Response:
    return await _page(request, "sign-up") if services_of(request).accounts.open_signup else see_other("/sign-in")


@anyone.post("/setup")
async def set_up(request: Request) -> Response:
    return await _enter(request, "setup")


@anyone.post("/sign-in")
async def sign_in(request: Request) -> Response:
    return await _enter(request, "sign-in")


@anyone.post("/sign-up")
async def sign_up(request: Request) -> Response:
    return await _enter(request, "sign-up")


@signed_in.get("/")
async def home(visit: Visiting) -> Response:
    return see_other(f"/w/{visit.session.workspaces[0]}/subjects")


@signed_in.post("/sign-out")
async def sign_out(visit: Visiting) -> Response:
    await visit.services.accounts.sign_out(visit.session)
    farewell = see_other("/sign-in")
    sessions.clear_cookie(farewell)
    return farewell


router = APIRouter()
router.include_router(anyone)
router.include_router(signed_in)
