"""A short way to the busiest routes.

FastAPI's routers and dependency solver cost half as much again as all the rest of an append. A route that is
marked here keeps its declaration, its route class and its errors, but is reached by one match and has its
parameters checked in one pydantic call. The app does not start if such a route declares anything more than that.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator
from re import Pattern
from typing import Any, TypeVar

from fastapi import APIRouter, FastAPI, Request, Response, params
from fastapi.exceptions import RequestValidationError
from fastapi.routing import RouteContext, iter_route_contexts
from pydantic import TypeAdapter, ValidationError, create_model
from starlette.convertors import PathConvertor, StringConvertor
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from api.context import Handler, context_of
from api.routing import KeyRoute

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

MARKED: set[Callable[..., Any]] = set()


class SkippedByExpress(Exception):
    """A mistake in memfold's own routes, found at start."""


def express(endpoint: Endpoint) -> Endpoint:
    """It takes `request`, `call`, single path and query values and at most one body, and returns a `Response`."""
    MARKED.add(endpoint)
    return endpoint


def install(app: FastAPI, routers: Iterable[APIRouter]) -> None:
    """Call it once `app` has included `routers`, and has all its other routes."""
    routes = list(iter_route_contexts(app.routes))  # with what the app and each inclusion add to them
    plain = [route for router in routers if _is_plain(router) for route in router.routes]
    for route in routes:
        if route.endpoint in MARKED and (skipped := list(_skipped(app, route, route.original_route in plain))):
            raise SkippedByExpress(f"{route.path} ({route.name}): @express would skip {', and '.join(skipped)}.")
    # Inside the app's own router, so that every middleware and exception handler is around both ways.
    app.router.middleware_stack = _Express(app.router.middleware_stack, routes)


def _is_plain(router: APIRouter) -> bool:
    return type(router) is APIRouter and router.middleware_stack == router.app


def _skipped(app: FastAPI, route: RouteContext, on_plain_router: bool) -> Iterator[str]:
    """What FastAPI would do for the route, and `_handler` would not."""
    declared, kind = route.original_route, type(route.original_route)
    if not (on_plain_router and _is_plain(app.router)):
        yield "its router's own class or middleware"
    if not isinstance(declared, KeyRoute) or not declared.strict_query:
        yield "a route class that is not a KeyRoute with a strict query"
    for method in ("matches", "handle", "get_route_handler"):
        if getattr(kind, method) is not getattr(KeyRoute, method):
            yield f"{kind.__name__}.{method} (override `guard` instead)"
    if route.max_body_size is not None:
        yield "its max_body_size"
    if not all(isinstance(convertor, StringConvertor | PathConvertor) for convertor in route.param_convertors.values()):
        yield "the conversion of its path"

    dependant = route.dependant
    for dependency in dependant.dependencies:
        if (dependency.name, dependency.call) != ("call", context_of) or context_of in app.dependency_overrides:
            yield f"the dependency {getattr(dependency.call, '__name__', dependency.call)}"
    values = [field for field in dependant.path_params + dependant.query_params if _is_single(field.field_info)]
    bodies = [
        field for field in dependant.body_params if _is_whole_json(field.field_info) and route.body_field is field
    ]
    understood = {field.name for field in values + bodies if field.alias == field.name and not field.validation_alias}
    signature = inspect.signature(dependant.call)
    for name in sorted(signature.parameters.keys() ^ {"request", "call", *understood}):
        yield f"FastAPI's handling of the parameter {name}"
    if not inspect.iscoroutinefunction(route.endpoint) or signature.return_annotation is not Response:
        yield "making a reply, as it is not an async function that returns a Response"


def _is_single(parameter: Any) -> bool:
    schema = TypeAdapter(parameter.annotation).json_schema()
    return all(
        option.get("type") in ("string", "integer", "number", "boolean", "null")
        for option in schema.get("anyOf", [schema])
    )


def _is_whole_json(parameter: Any) -> bool:
    return type(parameter) is params.Body and not parameter.embed


class _Express:
    def __init__(self, app: ASGIApp, routes: list[RouteContext]) -> None:
        self._app = app
        # By method, in order of precedence. A route without a handler is FastAPI's, and hides those after it.
        self._routes: dict[str, list[tuple[Pattern[str], BaseRoute, Handler | None]]] = {}
        for method in {method for route in routes if route.endpoint in MARKED for method in route.methods or ()}:
            candidates = self._routes[method] = [
                (
                    route.path_regex,
                    route.original_route,
                    _handler(route.original_route) if route.endpoint in MARKED else None,
                )
                for route in routes
                if not route.methods or method in route.methods
            ]
            while candidates[-1][2] is None:
                candidates.pop()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for pattern, route, handler in self._routes.get(scope.get("method", ""), ()):
            if match := pattern.match(scope["path"]):
                if handler is None:
                    break
                scope["route"], scope["path_params"] = route, match.groupdict()
                response = await handler(Request(scope, receive))
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)


def _handler(route: BaseRoute) -> Handler:
    assert isinstance(route, KeyRoute)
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

    return route.guard(handle)
