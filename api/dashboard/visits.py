"""What a page's route is given: a signed-in person, in the workspace that the address names."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from api.context import Handler, Services, services_of
from api.dashboard.errors import status_of
from api.dashboard.forms import STALE_FORM, TOKEN_FIELD, Form
from api.dashboard.templating import html
from api.fields import MAX_INTEGER, Storable
from api.routing import KeyRoute
from api.v2.envelope import parse_id
from api.v2.sessions import sends_key, session_of
from events.domain.access import Caller
from events.domain.model import MAX_ID_CHARACTERS, Kind
from events.errors import CsrfFailed, Forbidden, MemfoldError, NotFound, Unauthenticated
from events.identity import administration
from events.identity.accounts import Session
from events.store.head import Head
from events.store.log import Log
from projections.stats import overview

PAGE_SIZE = 50
NO_SUCH_ITEM = "This workspace has no such item. It may have been erased."

Subject = Annotated[str, Query(pattern=rf"(?s)^((user|agent):.{{1,{MAX_ID_CHARACTERS}}})?$"), Storable]
Number = Annotated[int, Query(ge=1, le=MAX_INTEGER)]


class PageRoute(KeyRoute):
    """It takes the API's session cookie and, with a form, the session's CSRF token."""

    max_form_bytes: ClassVar[int] = 64 * 2**10
    strict_query = False  # links pick up parameters on their way

    async def authenticate(self, request: Request) -> Caller:
        if sends_key(request):
            raise Forbidden("The dashboard is for a signed-in person, and takes no key.")
        session = request.state.session = await session_of(request)
        form = Form({})
        if request.method == "POST":
            form = await Form.read(request, self.max_form_bytes)
            try:
                session.check_csrf(form.get(TOKEN_FIELD))
            except CsrfFailed:
                raise CsrfFailed(STALE_FORM) from None
        request.state.form = form
        return session.caller(request.path_params.get("workspace"))

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def signed_in(request: Request) -> Response:
            try:
                return await handler(request)
            except Unauthenticated:
                if request.method != "GET":
                    raise
                wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
                return see_other("/sign-in", next=None if wanted == "/" else wanted)

        return signed_in


def new_router(route_class: type[PageRoute] = PageRoute) -> APIRouter:
    return APIRouter(prefix="/w/{workspace}", route_class=route_class)


def with_query(path: str, /, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def see_other(path: str, /, **query: Any) -> Response:
    return RedirectResponse(with_query(path, **query), 303)


@dataclass(frozen=True)
class Visit:
    request: Request
    services: Services
    session: Session
    caller: Caller
    form: Form

    @property
    def log(self) -> Log:
        return self.services.log

    def url(self, *segments: object, **query: Any) -> str:
        return with_query("/".join(map(str, ("/w", self.caller.workspace, *segments))), **query)

    def url_with(self, **changes: Any) -> str:
        """This page, with some of its query changed."""
        return with_query(self.request.url.path, **{**self.request.query_params, "done": None, **changes})

    def go(self, *segments: object, **query: Any) -> Response:
        """`done` names the message that the next page opens with."""
        return see_other(self.url(*segments, **query))

    async def find(self, kinds: Collection[Kind], item: str) -> Head[Any]:
        """An item of this workspace, live or not."""
        head = await self.log.by_id(self.caller, kinds, parse_id(item, NO_SUCH_ITEM))
        if head is None:
            raise NotFound(NO_SUCH_ITEM)
        return head

    async def key_names(self) -> dict[str, str]:
        """By principal."""
        keys = await administration.list_keys(self.log.db, self.caller)
        return {f"key:{key.id}": key.name for key in keys if key.name}

    async def page(self, template: str, *, problem: MemfoldError | None = None, **context: Any) -> Response:
        """`problem` is why the form that was just sent has come back."""
        frame = {
            "visit": self,
            "url": self.url,
            "workspaces": await administration.list_workspaces(self.log.db, self.caller),
            "waiting": await overview.count_waiting(self.log, self.caller),
            "max_waiting": overview.MAX_COUNTED,
            "csrf_token": self.session.csrf_token,
            "request_id": self.request.state.request_id,
            "done": self.request.query_params.get("done"),
            "problem": problem,
        }
        return html(template, frame | context, status_of(problem))


async def visit_of(request: Request) -> Visit:
    state = request.state
    return Visit(request, services_of(request), state.session, state.caller, state.form)


Visiting = Annotated[Visit, Depends(visit_of)]
