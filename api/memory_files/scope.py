"""What every route of this API shares: its route class and the scope parameters."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from api.fields import Identifier, storable
from api.memory_files.errors import RESPONSES
from api.routing import V1Route
from events.domain.access import Caller
from events.domain.files.memory_files import MAX_BYTES
from events.errors import Invalid, TooLarge

MAX_PRINCIPAL_CHARACTERS = 256
# Groups only ever widen what an access list allows, and no document here has one.
ON_EVERY_ROUTE = frozenset({"acting_principal", "acting_groups"})

Entity = Annotated[Identifier, Query(description="The user, customer or agent that owns the file.")]
Partition = Annotated[Identifier | None, Query(description="Left out: the key's own, or the default one.")]
Guard = Annotated[Identifier | None, Query(description="A document in any other partition is not found.")]


class _Rest(PathConvertor):
    """The rest of the path, slashes and line breaks included, so that a route can say what is wrong with a name."""

    regex = "(?s:.*)"


register_url_convertor("rest", _Rest())


class Route(V1Route):
    undeclared = ON_EVERY_ROUTE

    async def authenticate(self, request: Request) -> Caller:
        caller = await super().authenticate(request)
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
