"""The hosted service's other routes, each refused in words."""

from fastapi import APIRouter, Request

from api.path_files.errors import ABSENT, BRIEFING_FAMILY, NotSupported, NotSwitchedOn
from api.routing import V1Route


class Route(V1Route):
    strict_query = False  # the route is refused, whatever it was given


router = APIRouter(prefix="/v1", route_class=Route, include_in_schema=False)

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


async def refuse(request: Request) -> None:
    resource = request.scope["path"].split("/")[2]
    if resource in BRIEFING_FAMILY:
        raise NotSwitchedOn(f"/v1/{resource} is not supported by memfold. Use POST /v1/context.")
    raise NotSupported(f"/v1/{resource} is not supported by memfold.")


for name in ABSENT + BRIEFING_FAMILY:
    for path in (f"/{name}", f"/{name}/{{rest:path}}"):
        router.add_api_route(path, refuse, methods=METHODS)


@router.post("/memories/file")
async def refuse_upload() -> None:
    raise NotSupported("Uploads are not supported by memfold. Send the text to POST /v1/memories or PUT /v1/files.")
