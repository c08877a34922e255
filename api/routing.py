"""The route class of every API: it authenticates first, and only then reads a body, within a limit."""

from functools import cached_property
from typing import Any, ClassVar

from fastapi import Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from api.bodies import media_type, parse_json, read_body
from api.context import Handler, services_of
from api.errors import UnsupportedMediaType
from api.metering import metered
from api.parties import act_for_sender
from events.commands import expiry
from events.domain.access import Caller
from events.errors import Forbidden, Invalid, Unauthenticated

ELSEWHERE = (params.Path, params.Header, params.Cookie)


class _ReadRequest(Request):
    """A request whose JSON body has been read and checked already."""

    def __init__(self, request: Request, raw: bytes) -> None:
        vars(self).update(vars(request))  # with the headers and the query that it has parsed
        self.raw = raw
        self.parsed = parse_json(raw) if raw else None

    async def body(self) -> bytes:
        return self.raw

    async def json(self) -> Any:
        return self.parsed


def bearer_secret(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("Send an API key as `Authorization: Bearer <key>`.")
    return secret.strip()


async def bearer_caller(request: Request) -> Caller:
    return await services_of(request).keys.caller(bearer_secret(request))


class KeyRoute(APIRoute):
    max_json_bytes: ClassVar[int] = 4 * 2**20
    security: ClassVar[list[dict[str, list[str]]]] = [{"key": []}]  # for the OpenAPI document
    strict_query: ClassVar[bool] = True
    undeclared: ClassVar[frozenset[str]] = frozenset()  # parameters that every route takes
    repeatable: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, *args: Any, openapi_extra: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, openapi_extra={"security": self.security, **(openapi_extra or {})}, **kwargs)

    async def authenticate(self, request: Request) -> Caller | None:
        return await bearer_caller(request)

    @cached_property
    def _query_names(self) -> frozenset[str]:
        declared = get_flat_params(self.dependant)  # with the fields of a query model, which are not marked `Query`
        return self.undeclared | {field.alias for field in declared if not isinstance(field.field_info, ELSEWHERE)}

    def check_query(self, request: Request) -> None:
        """A parameter that went unread might have been meant to restrict access or results."""
        seen = set()
        for name, _ in request.query_params.multi_items():
            if name not in self._query_names:
                raise Invalid(f"{name[:80]}: this route does not support that parameter.")
            if name in seen and name not in self.repeatable:
                raise Invalid(f"{name}: it may be given only once.")
            seen.add(name)

    async def read_json(self, request: Request) -> bytes:
        return await read_body(request, self.max_json_bytes)

    def get_route_handler(self) -> Handler:
        return self.guard(super().get_route_handler())

    def guard(self, handler: Handler) -> Handler:
        handler = metered(self.endpoint, handler)

        async def answer(request: Request) -> Response:
            if caller := request.state.caller:
                await expiry.before_serving(services_of(request).log, caller)
            return await handler(request)

        async def guarded(request: Request) -> Response:
            request.state.caller = await self.authenticate(request)
            if self.strict_query:
                self.check_query(request)
            if self.body_field is None:
                act_for_sender(request)
                return await answer(request)
            raw = await self.read_json(request)
            if raw and media_type(request) != "application/json":
                raise UnsupportedMediaType("Content-Type: the body must be sent as application/json.")
            read = _ReadRequest(request, raw)
            act_for_sender(request, read.parsed)
            return await answer(read)

        return guarded


class V1Route(KeyRoute):
    """A route of either vendor's API: for workspace keys."""

    async def authenticate(self, request: Request) -> Caller:
        caller = await bearer_caller(request)
        if caller.is_master:
            raise Forbidden("A master key does not reach /v1. Use a workspace key.")
        return caller
