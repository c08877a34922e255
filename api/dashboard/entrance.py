"""Setting up, joining, and signing up, in and out."""

from typing import ClassVar, Literal

from fastapi import APIRouter, Request, Response

from api.context import services_of
from api.dashboard.errors import status_of
from api.dashboard.forms import Fields, Form, form_cookie, set_form_cookie
from api.dashboard.once import once
from api.dashboard.routing import OwnRoute, see_other
from api.dashboard.templating import html
from api.dashboard.visits import OWN_PAGE, Visiting
from api.fields import Text
from api.v2 import sessions
from api.v2.accounts import Email
from events.errors import AlreadyExists, Forbidden, Invalid, MemfoldError, RateLimited, Unauthenticated
from events.identity.credentials import MIN_PASSWORD_CHARACTERS

Door = Literal["setup", "sign-in", "sign-up", "join"]

anyone = APIRouter()
signed_in = APIRouter(route_class=OwnRoute)


class Credentials(Fields):
    labels: ClassVar = {"setup_token": "Set-up token"}

    email: Email = ""
    password: str
    setup_token: Text = ""


async def _page(
    request: Request, door: Door, sent: Form | None = None, problem: MemfoldError | None = None
) -> Response:
    accounts, token = services_of(request).accounts, form_cookie(request)
    email, role = sent.get("email") if sent else "", None
    if door == "join":
        email, role = await accounts.invited(request.query_params.get("token", ""))
    context = {
        "door": door,
        "email": email,
        "role": role,
        "setup_token": sent.get("setup_token") if sent else "",
        "problem": problem,
        "labels": Credentials.labels,
        "csrf_token": token,
        "request_id": request.state.request_id,
        "open_signup": accounts.open_signup,
        "awaits_setup": await accounts.awaits_setup(),
        "min_password": MIN_PASSWORD_CHARACTERS,
    }
    return set_form_cookie(html("entrance", context, status_of(problem)), token)


async def _enter(request: Request, door: Door) -> Response:
    form = await Form.read(request, OwnRoute.max_form_bytes)
    form.check_form_cookie(request)
    accounts, address = services_of(request).accounts, sessions.address_of(request)

    async def enter() -> Response:
        try:
            given = form.parse(Credentials)
            if door == "sign-in":
                session = await accounts.sign_in(given.email, given.password, address)
            elif door == "join":
                session = await accounts.join(request.query_params.get("token", ""), given.password, address)
            else:
                token = given.setup_token.strip() if door == "setup" else None
                session = await accounts.sign_up(given.email, given.password, token, address)
        except (Invalid, Unauthenticated, Forbidden, AlreadyExists, RateLimited) as error:
            return await _page(request, door, form, error)
        wanted = request.query_params.get("next", "")
        welcome = see_other(wanted if OWN_PAGE.fullmatch(wanted) else "/")
        sessions.set_cookie(request, welcome, session)
        return welcome

    return await once(request, form, enter)


@anyone.get("/join")
async def join_page(request: Request) -> Response:
    return await _page(request, "join")


@anyone.post("/join")
async def join(request: Request) -> Response:
    return await _enter(request, "join")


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
