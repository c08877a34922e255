"""The rest of mem0's API, refused in words."""

from fastapi import APIRouter

from api.mem0.errors import PREFIX, NotSupported
from api.mem0.routing import Mem0Route


class Route(Mem0Route):
    strict_query = False  # the route is refused, whatever it was given


router = APIRouter(prefix=PREFIX, route_class=Route, include_in_schema=False)


@router.api_route("/{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
async def refuse() -> None:
    raise NotSupported("This route of mem0's API is not supported by memfold. /docs lists those that are.")
