"""The route classes of the dashboard: who is let in, and what holds for every form."""

from functools import partial
from typing import Any, ClassVar
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from api.context import Handler, services_of
from api.dashboard import unsent
from api.dashboard.forms import STALE_FORM, TOKEN_FIELD, Form
from api.dashboard.once import once
from api.routing import KeyRoute
from api.v2 import sessions
from events.domain.access import Caller
from events.errors import CsrfFailed, Forbidden, MemfoldError, Unauthenticated


class PageRoute(KeyRoute):
    """Anyone who is signed in sees its pages. Its forms are for reviewers and owners."""

    max_form_bytes: ClassVar[int] = 64 * 2**10
    strict_query = False  # links pick up parameters on their way

    def admit(self, caller: Caller, *, is_form: bool) -> None:
        if is_form:
            caller.require_person()

    async def authenticate(self, request: Request) -> Caller:
        form: Form = request.state.form
        is_form = request.method == "POST"
        if is_form and form.get(unsent.EMAIL_FIELD):
            form.check_form_cookie(request)
            session = request.state.session = request.state.new_session = await services_of(request).accounts.sign_in(
                form.get(unsent.EMAIL_FIELD).replace("\0", ""),
                form.get(unsent.PASSWORD_FIELD),
                sessions.address_of(request),
            )
        else:
            session = request.state.session = await sessions.session_of(request)
            if is_form:
                try:
                    session.check_csrf(form.get(TOKEN_FIELD))
                except CsrfFailed:
                    raise CsrfFailed(STALE_FORM) from None
        caller = session.caller(request.path_params.get("workspace"))
        self.admit(caller, is_form=is_form)
        return caller

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def answer(request: Request) -> Response:
            if sessions.sends_key(request):
                raise Forbidden("The dashboard is for a signed-in person, and takes no key.")
            if request.method != "POST":
                request.state.form = Form({})
                return await _page(handler, request)
            form = request.state.form = await Form.read(request, self.max_form_bytes)
            try:
                return await once(request, form, partial(_form, handler, request, form))
            except MemfoldError as error:
                return unsent.page(request, form, error)

        return answer


class OwnRoute(PageRoute):
    """For what anyone does about their own session or password."""

    def admit(self, caller: Caller, *, is_form: bool) -> None:
        pass


class ReviewerRoute(PageRoute):
    def admit(self, caller: Caller, *, is_form: bool) -> None:
        caller.require_person()


class OwnerRoute(PageRoute):
    def admit(self, caller: Caller, *, is_form: bool) -> None:
        caller.require_owner()


async def _page(handler: Handler, request: Request) -> Response:
    try:
        return await handler(request)
    except Unauthenticated:
        wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
        return see_other("/sign-in", next=None if wanted == "/" else wanted)


async def _form(handler: Handler, request: Request, form: Form) -> Response:
    try:
        reply = await handler(request)
    except MemfoldError as error:
        reply = unsent.page(request, form, error)
    if session := getattr(request.state, "new_session", None):
        sessions.set_cookie(request, reply, session)
    return reply


def new_router(route_class: type[PageRoute] = PageRoute) -> APIRouter:
    return APIRouter(prefix="/w/{workspace}", route_class=route_class)


def with_query(path: str, /, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
    return f"{path}?{given}" if given else path


def see_other(path: str, /, **query: Any) -> Response:
    return RedirectResponse(with_query(path, **query), 303)
