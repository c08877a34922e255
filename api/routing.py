"""The route class of every API: it authenticates first, and only then reads a body, within a limit."""

from collections.abc import Callable, Coroutine
from typing import Any, ClassVar

from fastapi import Request, Response
from fastapi.routing import APIRoute

from api.bodies import media_type, parse_json, read_body
from api.context import services_of
from api.errors import UnsupportedMediaType
from events.access import Caller
from events.errors import Unauthenticated


class _ReadRequest(Request):
    """A request whose JSON body has been read and checked already."""

    raw = b""
    parsed: Any = None

    async def body(self) -> bytes:
        return self.raw

    async def json(self) -> Any:
        return self.parsed


async def bearer_caller(request: Request) -> Caller:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("Send an API key as `Authorization: Bearer <key>`.")
    return await services_of(request).keys.caller(secret.strip())


class KeyRoute(APIRoute):
    max_json_bytes: ClassVar[int] = 4 * 2**20
    security: ClassVar[list[dict[str, list[str]]]] = [{"key": []}]  # for the OpenAPI document

    def __init__(self, *args: Any, openapi_extra: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, openapi_extra={"security": self.security, **(openapi_extra or {})}, **kwargs)

    async def authenticate(self, request: Request) -> Caller | None:
        return await bearer_caller(request)

    async def read_json(self, request: Request) -> bytes:
        return await read_body(request, self.max_json_bytes)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            request.state.caller = await self.authenticate(request)
            if self.body_field is None:
                return await handler(request)
            read = _ReadRequest(request.scope, request.receive)
            read.raw = await self.read_json(request)
            if read.raw:
                if media_type(request) != "application/json":
                    raise UnsupportedMediaType("Content-Type: the body must be sent as application/json.")
                read.parsed = parse_json(read.raw)
            return await handler(read)

        return guarded
