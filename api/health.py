"""Probes for process supervisors and load balancers."""

from fastapi import APIRouter, Request

from api.context import services_of

router = APIRouter(tags=["Health"])
PUBLIC: dict[str, list[str]] = {"security": []}


@router.get("/healthz", openapi_extra=PUBLIC)
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz", openapi_extra=PUBLIC, responses={503: {"description": "Postgres does not answer."}})
async def ready(request: Request) -> dict[str, str]:
    """Reads and writes can be served, for which Postgres is enough."""
    await services_of(request).log.db.rows("SELECT")
    return {"status": "ok"}
