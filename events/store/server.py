"""How to talk to a Postgres that someone else has set up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from psycopg import sql


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    schemas: tuple[str, ...] = ("public",)
    """The schema of the log's tables, then pgvector's."""
    pooled: bool = False
    """A pooler gives each transaction any connection, so nothing may be prepared, set or locked for longer."""
    session_url: str | None = field(default=None, repr=False)
    """A way around that pooler."""

    @property
    def direct_url(self) -> str | None:
        """Where a connection is a session of its own, if that is known."""
        return self.session_url if self.pooled else self.url


def connection_settings(schemas: Sequence[str], scope: Literal["SESSION", "LOCAL"]) -> str:
    """As SQL. A role's `statement_timeout` would cut off an erasure or a rebuild at the same point on every try."""
    path = sql.SQL(", ").join(map(sql.Identifier, schemas)).as_string()
    return f"SET {scope} search_path = {path}; SET {scope} statement_timeout = 0"
