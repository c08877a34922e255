"""Refusals as pages."""

from fastapi import Response

from api import errors as http
from api.dashboard.templating import html
from api.v2.envelope import CODES
from events.errors import MemfoldError

FIRST_SEGMENTS = ("", "w", "static", "join", "setup", "sign-in", "sign-up", "sign-out")
HEADINGS = {
    401: "You are signed out",
    403: "That was not allowed",
    404: "There is nothing here",
    409: "Something changed meanwhile",
    410: "That is no longer kept",
    413: "That is too large",
    429: "That is more than is allowed for now",
    500: "Something went wrong",
    503: "memfold cannot answer right now",
}
MESSAGES = {
    http.NoSuchRoute: "The dashboard has no page at this address.",
    http.MethodNotAllowed: "This address takes a form, and has no page of its own.",
}


def owns(path: str) -> bool:
    return path.removeprefix("/").partition("/")[0] in FIRST_SEGMENTS


def status_of(error: MemfoldError | None) -> int:
    return http.look_up(CODES, error)[0] if error else 200


def heading_of(error: MemfoldError) -> str:
    return HEADINGS.get(status_of(error), "That did not work")


def render(error: MemfoldError, request_id: str) -> Response:
    message = next((said for kind, said in MESSAGES.items() if isinstance(error, kind)), error.message)
    context = {"heading": heading_of(error), "message": message, "request_id": request_id}
    page = html("error", context, status_of(error))
    page.headers.update(http.headers_for(error))
    return page
