"""The session cookie, and the route classes that accept it."""

from typing import Annotated, ClassVar

from fastapi import Depends, Request, Response

from api.context import services_of
from api.routing import KeyRoute, bearer_caller
from events.domain.access import Caller
from events.identity.accounts import SESSION_LIFETIME, Session

COOKIE = "memfold_session"
CSRF_HEADER = "x-csrf-token"
WORKSPACE_HEADER = "x-workspace-id"


def set_cookie(request: Request, response: Response, session: Session) -> None:
    # Anyone's X-Forwarded-Proto is believed here, since it can only make the cookie stricter.
    https = request.url.scheme == "https" or request.headers.get("x-forwarded-proto", "").startswith("https")
    lifetime = int(SESSION_LIFETIME.total_seconds())
    response.set_cookie(COOKIE, session.secret, max_age=lifetime, httponly=True, samesite="lax", secure=https)


def clear_cookie(response: Response) -> None:
    response.delete_cookie(COOKIE, httponly=True)


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


async def session_of(request: Request) -> Session:
    return await services_of(request).accounts.session(request.cookies.get(COOKIE))


SignedIn = Annotated[Session, Depends(session_of)]


def sends_key(request: Request) -> bool:
    return request.headers.get("authorization", "").lower().startswith("bearer")


async def _person(request: Request) -> Caller:
    session = await session_of(request)
    if request.method != "GET":
        session.check_csrf(request.headers.get(CSRF_HEADER))
    return session.caller(request.headers.get(WORKSPACE_HEADER))


class OpenRoute(KeyRoute):
    """It takes no credential. Bodies must be JSON, which no other site can make a browser send."""

    max_json_bytes = 16 * 2**10
    security: ClassVar[list[dict[str, list[str]]]] = []

    async def authenticate(self, request: Request) -> None:
        return None


class PersonRoute(KeyRoute):
    """It takes the cookie and, unless it is a GET, the CSRF token. A key is refused."""

    security: ClassVar[list[dict[str, list[str]]]] = [{"session": [], "csrf": []}]

    async def authenticate(self, request: Request) -> Caller:
        caller = await (bearer_caller(request) if sends_key(request) else _person(request))
        if caller.role is None:
            caller.require_person()
        return caller


class KeyOrPersonRoute(KeyRoute):
    """A request that has both is the key's."""

    security: ClassVar[list[dict[str, list[str]]]] = [*KeyRoute.security, *PersonRoute.security]

    async def authenticate(self, request: Request) -> Caller:
        is_person = COOKIE in request.cookies and not sends_key(request)
        return await (_person(request) if is_person else bearer_caller(request))
