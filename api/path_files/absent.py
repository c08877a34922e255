"""The hosted service's other routes, each refused in words."""

from fastapi import Request

from api.path_files.errors import ABSENT, BRIEFING_FAMILY, NotSupported, NotSwitchedOn
from api.path_files.scope import new_router

router = new_router("Path files")

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


async def refuse(request: Request) -> None:
    resource = request.scope["path"].split("/")[2]
    if resource in BRIEFING_FAMILY:
        raise NotSwitchedOn(f"/v1/{resource} is not supported by memfold. Use POST /v1/context.")
    raise NotSupported(f"/v1/{resource} is not supported by memfold.")


for name in ABSENT + BRIEFING_FAMILY:
    for path in (f"/{name}", f"/{name}/{{rest:path}}"):
        router.add_api_route(path, refuse, methods=METHODS, include_in_schema=False)


@router.post("/memories/file", include_in_schema=False)
async def refuse_upload() -> None:
    raise NotSupported("Uploads are not supported by memfold. Send the text to POST /v1/memories or PUT /v1/files.")
