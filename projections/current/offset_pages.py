"""Listings that are paged by offset and say how much there is in all."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from events.store.database import Database

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    total: int
    next: int | None  # the next page's offset

    def holding(self, items: list[U]) -> "Page[U]":
        return Page(items, self.total, self.next)


async def page_of(
    db: Database, query: str, parameters: dict[str, Any], order: str, offset: int, limit: int
) -> Page[Any]:
    """Some of a query's rows and the count of them all, as of one moment. Its first column is never null."""
    found = await db.rows(
        f"""WITH matching AS ({query})
        SELECT total, page.* FROM (SELECT count(*) AS total FROM matching) counted
        LEFT JOIN (SELECT * FROM matching ORDER BY {order} OFFSET %(offset)s LIMIT %(limit)s) page ON true
        ORDER BY {order}""",
        {**parameters, "offset": offset, "limit": limit},
    )
    total = found[0][0]
    items = [row[1:] for row in found if row[1] is not None]
    return Page(items, total, offset + limit if offset + limit < total else None)
