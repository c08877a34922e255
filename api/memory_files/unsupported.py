"""The SDKs' routes that memfold does not have. Each says so, where a 404 would read as a missing item."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter

from api.memory_files.errors import NotSupported
from api.routing import KeyRoute


class Route(KeyRoute):
    strict_query = False  # the route is refused, whatever it was given


router = APIRouter(prefix="/v1", route_class=Route, include_in_schema=False)

FEATURES = {
    "conversation threads": ["/threads/{rest:path}"],
    "the memory graph": [
        "/memory/entities",
        "/memory/entities/{rest:path}",
        "/memory/relationships",
        "/memory/facts",
        "/memory/consolidate",
    ],
    "images and audio": ["/memory/media"],
    "document summaries": ["/documents/{doc_id}/summary"],
    "batch calls": ["/documents/batch", "/search/batch"],
    "a caller's own embeddings": ["/documents/embed", "/search/embed"],
    "search feedback": ["/search/feedback"],
    "structured queries": ["/query", "/schema/{rest:path}"],
    "entity backfill": ["/documents/backfill-entity"],
    "signed lineage and receipts": ["/audit/records/{rest:path}", "/audit/grounding", "/audit/receipts/{rest:path}"],
    "connections": ["/connections", "/connections/{rest:path}"],
    "archive pricing": ["/archive/price"],
}


def _refusal(feature: str) -> Callable[[], Awaitable[None]]:
    async def refuse() -> None:
        raise NotSupported(f"This route is not supported: memfold does not offer {feature}.")

    return refuse


for feature, paths in FEATURES.items():
    for path in paths:
        router.add_api_route(path, _refusal(feature), methods=["GET", "POST", "PUT", "DELETE"])
