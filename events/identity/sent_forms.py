"""The replies to forms that have taken effect, each sealed under a key that only its form can give."""

import base64
from datetime import timedelta

from blake3 import blake3
from cryptography.fernet import Fernet

from events.identity.accounts import SESSION_LIFETIME
from events.store.database import Database


class SentForm:
    def __init__(self, db: Database, everything: bytes) -> None:
        """`everything` that the form sent, its random id included."""
        self._db = db
        self._digest = blake3(everything, derive_key_context="memfold sent form name").digest()
        key = blake3(everything, derive_key_context="memfold sent form key").digest()
        self._cipher = Fernet(base64.urlsafe_b64encode(key))

    async def claim(self) -> bool:
        """Whether this request is the one to act on it."""
        query = """WITH expired AS (DELETE FROM sent_forms WHERE at < now() - %s)
            INSERT INTO sent_forms (digest) VALUES (%s) ON CONFLICT DO NOTHING RETURNING digest"""
        return bool(await self._db.rows(query, (SESSION_LIFETIME, self._digest)))

    async def keep(self, reply: bytes) -> None:
        query = "UPDATE sent_forms SET reply = %s WHERE digest = %s RETURNING digest"
        await self._db.rows(query, (self._cipher.encrypt(reply), self._digest))

    async def release(self) -> None:
        await self._db.rows("DELETE FROM sent_forms WHERE digest = %s RETURNING digest", (self._digest,))

    async def reply(self) -> tuple[bytes, timedelta] | None:
        """The first request's, and its age. None while that is at work, or if it has let go."""
        query = "SELECT reply, now() - at FROM sent_forms WHERE digest = %s AND reply IS NOT NULL"
        found = await self._db.rows(query, (self._digest,))
        return (self._cipher.decrypt(found[0][0]), found[0][1]) if found else None
