"""What is stored in place of a secret."""

import asyncio
import hashlib
import unicodedata
from concurrent.futures import ThreadPoolExecutor

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from events.errors import Invalid

MIN_PASSWORD_CHARACTERS = 8
MAX_PASSWORD_CHARACTERS = 1024

_HASHER = PasswordHasher()
# A hash takes 64 MiB. Threads of its own bound that, and keep a flood of sign-ins from holding up searches.
_THREADS = ThreadPoolExecutor(2, thread_name_prefix="argon2")


def digest(token: str) -> bytes:
    """Enough for a long random token, which cannot be guessed."""
    return hashlib.sha256(token.encode()).digest()


def _as_typed_anywhere(password: str) -> str:
    return unicodedata.normalize("NFKC", password)


async def hash_password(password: str) -> str:
    if not MIN_PASSWORD_CHARACTERS <= len(password) <= MAX_PASSWORD_CHARACTERS:
        raise Invalid(f"password: it must be {MIN_PASSWORD_CHARACTERS}-{MAX_PASSWORD_CHARACTERS} characters.")
    return await asyncio.wrap_future(_THREADS.submit(_HASHER.hash, _as_typed_anywhere(password)))


async def password_matches(stored: str | None, password: str) -> bool:
    """It takes as long when there is no stored hash, so the time does not tell whether an account exists."""

    def check() -> bool:
        if stored is None:
            _HASHER.hash(password)
            return False
        try:
            return _HASHER.verify(stored, _as_typed_anywhere(password))
        except VerifyMismatchError:
            return False

    return await asyncio.wrap_future(_THREADS.submit(check))
