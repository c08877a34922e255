"""The app does not start if the short way would skip something, and middleware is around it."""

from importlib import import_module
from typing import Annotated

import pytest
from fastapi import APIRouter, BackgroundTasks, Body, Cookie, Depends, FastAPI, Form, Header, Query, Request, Response
from fastapi.routing import APIRoute
from fastapi.testclient import TestClient
from pydantic import BaseModel
from starlette.middleware.gzip import GZipMiddleware

import api.app
from api import express
from api.context import Call, context_of
from api.routing import KeyRoute
from api.v2.sessions import OpenRoute


class Note(BaseModel):
    text: str


class Wrapping(KeyRoute):
    def get_route_handler(self):
        return super().get_route_handler()


class Handling(KeyRoute):
    async def handle(self, scope, receive, send):
        await super().handle(scope, receive, send)


class Lax(KeyRoute):
    strict_query = False


class OwnRouter(APIRouter):
    pass


async def guard():
    raise AssertionError("a guard ran")


GUARDED = {"dependencies": [Depends(guard)]}


@pytest.fixture(autouse=True)
def marks(monkeypatch):
    for module in api.app.ROUTER_MODULES:
        import_module(module)
    monkeypatch.setattr(express, "MARKED", set(express.MARKED))


def build(*, app=(), router=(), include=(), route=(), takes=str, gives=Response, path="/a", kind=APIRouter):
    async def endpoint(request: Request, call: Call, value: takes) -> gives:
        if value == "missing":
            raise KeyError(value)
        return Response("FastAPI" if "fastapi_inner_astack" in request.scope else "express")

    made, routes = FastAPI(**dict(app)), kind(**{"route_class": OpenRoute, **dict(router)})
    routes.post(path, **dict(route))(express.express(endpoint))
    made.include_router(routes, **dict(include))
    return made, [routes]


SKIPPED = [
    *(({place: GUARDED}, "dependency guard") for place in ("app", "router", "include", "route")),
    *(({place: {"max_body_size": 10}}, "max_body_size") for place in ("router", "include", "route")),
    ({"takes": Annotated[None, Depends(guard)]}, "dependency guard"),
    *(
        ({"takes": takes}, "parameter value")
        for takes in (
            Annotated[str, Header()],
            Annotated[str, Cookie()],
            Annotated[str, Form()],
            Annotated[str, Query(alias="other")],
            Annotated[list[str] | None, Query()],
            Annotated[Note, Query()],
            Annotated[Note, Body(embed=True)],
            BackgroundTasks,
            Response,
        )
    ),
    ({"gives": Note}, "returns a Response"),
    ({"path": "/{value:int}"}, "conversion"),
    ({"router": {"route_class": Wrapping}}, "Wrapping.get_route_handler"),
    ({"router": {"route_class": Handling}}, "Handling.handle"),
    ({"router": {"route_class": Lax}}, "strict query"),
    ({"router": {"route_class": APIRoute}}, "not a KeyRoute"),
    ({"kind": OwnRouter}, "router's own class"),
]


@pytest.mark.parametrize(("declared", "named"), SKIPPED)
def test_what_would_be_skipped_is_named(declared, named):
    with pytest.raises(express.SkippedByExpress, match=named):
        express.install(*build(**declared))


def test_an_overridden_dependency_and_a_routers_middleware_are_refused():
    app, routers = build()
    app.dependency_overrides[context_of] = guard
    with pytest.raises(express.SkippedByExpress, match="dependency context_of"):
        express.install(app, routers)

    app, [router] = build()
    router.middleware_stack = GZipMiddleware(router.middleware_stack)
    with pytest.raises(express.SkippedByExpress, match="middleware"):
        express.install(app, [router])


def test_memfold_does_not_start_with_a_guard_on_every_route(monkeypatch):
    monkeypatch.setattr(api.app, "FastAPI", lambda **settings: FastAPI(**settings, **GUARDED))
    with pytest.raises(express.SkippedByExpress, match=r"edit_file.*dependency guard"):
        api.app.create_app(None)


def test_middleware_and_exception_handlers_are_around_the_short_way():
    app, routers = build(app={"exception_handlers": {KeyError: lambda request, error: Response(status_code=404)}})
    app.state.services = None

    async def stamp(request, call_next):
        request.state.request_id = "1"
        response = await call_next(request)
        response.headers.append("stamp", "x")
        return response

    app.middleware("http")(stamp)
    express.install(app, routers)
    app.middleware("http")(stamp)
    served, refused = (TestClient(app).post("/a", params={"value": value}) for value in ("there", "missing"))
    assert (served.text, served.headers["stamp"]) == ("express", "x, x")
    assert (refused.status_code, refused.headers["stamp"]) == (404, "x, x")
