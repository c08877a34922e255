"""Limits on guessing passwords. They are counted in Postgres, so they hold across processes and without Redis."""

import math
from datetime import timedelta

from events.errors import RateLimited
from events.identity.credentials import digest
from events.store.database import Connection, rows

WINDOW = timedelta(minutes=15)
# The first limit is the low one so that a stranger at one address cannot lock an owner out.
PER_EMAIL_AND_ADDRESS = 10
PER_EMAIL = 100
PER_ADDRESS = 100

_LIMITS = (
    ("email = %(email)s AND address = %(address)s", PER_EMAIL_AND_ADDRESS),
    ("email = %(email)s", PER_EMAIL),
    ("address = %(address)s", PER_ADDRESS),
)
_FULL_UNTIL = ", ".join(
    f"(SELECT at + %(window)s FROM attempts WHERE {alike} AND id <> %(id)s ORDER BY at DESC OFFSET {most - 1} LIMIT 1)"
    for alike, most in _LIMITS
)


async def attempt(conn: Connection, email: str, address: str) -> None:
    """Count an attempt before it is judged, so that parallel guesses cannot slip past. Needs autocommit."""
    named = {"email": digest(email), "address": digest(address), "window": WINDOW}
    await conn.execute("DELETE FROM attempts WHERE at < now() - %(window)s", named)
    [(named["id"],)] = await rows(
        conn, "INSERT INTO attempts (email, address) VALUES (%(email)s, %(address)s) RETURNING id", named
    )
    [(wait,)] = await rows(conn, f"SELECT greatest({_FULL_UNTIL}) - now()", named)
    if wait is not None:
        await conn.execute("DELETE FROM attempts WHERE id = %(id)s", named)
        seconds = max(1, math.ceil(wait.total_seconds()))
        raise RateLimited(f"Too many attempts. Try again in {seconds} seconds.", retry_after=seconds)


async def forgive(conn: Connection, email: str, address: str | None = None) -> None:
    """Forget the attempts on an email: those from one address, or all."""
    await conn.execute(
        "DELETE FROM attempts WHERE email = %s AND address = coalesce(%s, address)",
        (digest(email), None if address is None else digest(address)),
    )
