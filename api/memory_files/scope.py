"""What every route of this API shares: its route class and the scope parameters."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from api.fields import Identifier, storable
from api.memory_files.errors import RESPONSES
from api.routing import KeyRoute, bearer_caller
from events.access import Caller
from events.errors import Forbidden, Invalid, TooLarge
from events.files.memory_files import MAX_BYTES

MAX_PRINCIPAL_CHARACTERS = 256

Entity = Annotated[Identifier, Query(description="The user, customer or agent that owns the file.")]
Partition = Annotated[Identifier | None, Query(description="Left out: the key's own, or the default one.")]


class Route(KeyRoute):
    async def authenticate(self, request: Request) -> Caller:
        caller = await bearer_caller(request)
        if caller.is_master:
            raise Forbidden("A master key does not reach /v1. Use a workspace key.")
        if b"acting_principal" not in request.scope["query_string"]:
            return caller
        principal = request.query_params.get("acting_principal", "").strip()
        try:
            storable(principal)
        except ValueError as error:
            raise Invalid(f"acting_principal: {error}.") from None
        if len(principal) > MAX_PRINCIPAL_CHARACTERS:
            raise Invalid(f"acting_principal: at most {MAX_PRINCIPAL_CHARACTERS} characters are allowed.")
        return caller.acting_as(principal) if principal else caller

    async def read_json(self, request: Request) -> bytes:
        try:
            return await super().read_json(request)
        except TooLarge as error:  # the limit on JSON is only the file's, with room for escapes
            raise TooLarge(error.message, limit_bytes=MAX_BYTES) from None


def new_router(prefix: str, tag: str = "Memory files") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=Route, responses=RESPONSES)
