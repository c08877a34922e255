"""A short way to the busiest routes.

FastAPI's routers and dependency solver cost half as much again as all the rest of an append. A route that is
marked here keeps its declaration, its route class and its errors, but is reached by one match and has its
parameters checked in one pydantic call.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError, create_model
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from api.context import context_of
from api.routing import Handler, KeyRoute

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_MARKED: set[Callable[..., Any]] = set()


def express(endpoint: Endpoint) -> Endpoint:
    """It takes `request`, `call`, single path and query values and at most one body, and returns a `Response`."""
    _MARKED.add(endpoint)
    return endpoint


class Express:
    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self._app = app
        # By method, in order of precedence. A route without a handler is FastAPI's, and hides those after it.
        self._routes: dict[str, list[tuple[Route, Handler | None]]] = {}
        for route in routes:
            if isinstance(route, Route):
                marked = isinstance(route, KeyRoute) and route.endpoint in _MARKED and route.guard(_handler(route))
                for method in route.methods or ():
                    self._routes.setdefault(method, []).append((route, marked or None))
        for candidates in self._routes.values():
            while candidates and candidates[-1][1] is None:
                candidates.pop()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route, handler in self._routes.get(scope.get("method", ""), ()):
            if match := route.path_regex.match(scope["path"]):
                if handler is None:
                    break
                scope["route"], scope["path_params"] = route, match.groupdict()
                response = await handler(Request(scope, receive))
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)


def _handler(route: KeyRoute) -> Handler:
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(route.endpoint).parameters.items()
        if name not in ("request", "call")
    }
    parameters = create_model("Parameters", **fields)
    body = route.body_field.name if route.body_field else None

    def located(problem: Any) -> Any:
        name, *within = problem["loc"]
        return {**problem, "loc": ("body", *within) if name == body else ("query", name, *within)}

    async def handle(request: Request) -> Response:
        given = dict(request.query_params.items()) | request.path_params
        if body and await request.body():
            given[body] = await request.json()
        try:
            arguments = vars(parameters.model_validate(given))
        except ValidationError as error:
            raise RequestValidationError([located(problem) for problem in error.errors()]) from None
        response: Response = await route.endpoint(request=request, call=await context_of(request), **arguments)
        return response

    return handle
