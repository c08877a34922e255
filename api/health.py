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
    """Reads can be served. `status` is `read_only`, with a `reason`, while Postgres refuses writes."""
    db = services_of(request).log.db
    [(read_only,)] = await db.rows("SELECT current_setting('transaction_read_only')::boolean")
    if cause := "read-only" if read_only else next(iter(db.refusals), None):
        return {"status": "read_only", "reason": f"The database is {cause}."}
    return {"status": "ok"}
