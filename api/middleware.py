"""Around every request: an id, one line in the log, and an error in the right API's envelope."""

import secrets
import time

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api import instruments
from api.dialects import renderer
from api.errors import InternalError, MethodNotAllowed, NoSuchRoute, invalid_request
from events import faults
from events.errors import Busy, DamagedLog, Invalid, MemfoldError, Unavailable
from events.store.log import has_written

PROBES = ("/healthz", "/readyz")

logger = structlog.get_logger()


def _methods_at(request: Request) -> str:
    """The router names only those of the first route with the path."""
    routes = iter_route_contexts(request.app.routes)
    fitting = (route for route in routes if route.path_regex.match(request.scope["path"]))
    return ", ".join(sorted({method for route in fitting for method in route.methods or ()}))


async def refuse(request: Request, error: Exception) -> Response:
    request_id = request.state.request_id
    if isinstance(error, Busy) and has_written.get():
        error = Unavailable("The request took effect, wholly or in part, and then an item stayed busy.")
    match error:
        case RequestValidationError():
            error = invalid_request(error)
        case HTTPException(status_code=404):
            error = NoSuchRoute("There is no such route. /docs lists them.")
        case HTTPException(status_code=405):
            error = MethodNotAllowed("This route does not take that method.", allow=_methods_at(request))
        case HTTPException() | ClientDisconnect():
            error = Invalid("body: it could not be read.")
        case DamagedLog() | Unavailable():
            logger.error(
                "request failed",
                request_id=request_id,
                reason=error.message,
                **faults.log_fields(error.__cause__ or error),
            )
    if not isinstance(error, MemfoldError):
        logger.error("request failed", request_id=request_id, **faults.log_fields(error))
        error = InternalError("memfold failed to answer. The server's log has more under this request's id.")
    instruments.count_refusal(error)
    return renderer(request.method, request.scope["path"])(error, request_id)


class Observed:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        state = scope.setdefault("state", {})
        request_id = state["request_id"] = secrets.token_hex(16)
        has_written.set(False)
        started, status = time.perf_counter(), 0

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                extra = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message.get("headers", ()), *extra]
            await send(message)

        try:
            await self._app(scope, receive, stamped)
        except Exception as error:
            reply = await refuse(Request(scope), error)
            if not status:  # otherwise the reply stays unfinished, which tells the client
                await reply(scope, receive, stamped)
        caller = state.get("caller")
        # The route's pattern, not the path: names and queries are users' text.
        route, seconds = getattr(scope.get("route"), "path_format", None), time.perf_counter() - started
        instruments.count_request(scope["method"], route, status, seconds)
        write = logger.debug if route in PROBES and status == 200 else logger.info
        write(
            "request",
            request_id=request_id,
            method=scope["method"],
            route=route,
            status=status,
            ms=round(seconds * 1000, 1),
            key_id=caller.actor.key_id if caller else None,
        )
