"""A key for each stream, wrapped by a master key that is kept outside the database."""

import base64
import os
from uuid import UUID

from blake3 import blake3
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from events.errors import DamagedLog, Invalid

KEY_BYTES = 32
NONCE_BYTES = 12


def _seal(cipher: AESGCM, plain: bytes, context: bytes) -> bytes:
    nonce = os.urandom(NONCE_BYTES)
    return nonce + cipher.encrypt(nonce, plain, context)


def _open(cipher: AESGCM, sealed: bytes, context: bytes, what: str) -> bytes:
    try:
        return cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], context)
    except (InvalidTag, ValueError):
        raise DamagedLog(f"{what} does not decrypt") from None


class StreamKey:
    """Seals what one stream stores, bound to its workspace, stream, seq and purpose."""

    def __init__(self, secret: bytes, workspace: UUID, stream: UUID) -> None:
        self._cipher = AESGCM(secret)
        self._owner = workspace.bytes + stream.bytes

    def seal(self, purpose: str, seq: int, plain: bytes) -> bytes:
        return _seal(self._cipher, plain, self._context(purpose, seq))

    def open(self, purpose: str, seq: int, sealed: bytes) -> bytes:
        return _open(self._cipher, sealed, self._context(purpose, seq), f"{purpose} {seq}")

    def _context(self, purpose: str, seq: int) -> bytes:
        return self._owner + seq.to_bytes(8) + purpose.encode()


class MasterKey:
    def __init__(self, encoded: str) -> None:
        try:
            secret = base64.b64decode(encoded.strip(), validate=True)
        except ValueError:
            secret = b""
        if len(secret) != KEY_BYTES:
            raise Invalid(f"The master key must be {KEY_BYTES} bytes in base64.")
        self._encoded = encoded
        self._cipher = AESGCM(secret)
        self.name = blake3(secret, derive_key_context="memfold master key name").hexdigest(8)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """For a process that this one starts."""
        return MasterKey, (self._encoded,)

    @staticmethod
    def generate() -> str:
        return base64.b64encode(os.urandom(KEY_BYTES)).decode()

    def seal(self, plain: bytes, context: bytes) -> bytes:
        """For a secret that belongs to no stream. It opens only with the same context."""
        return _seal(self._cipher, plain, context)

    def open(self, sealed: bytes, context: bytes, what: str) -> bytes:
        return _open(self._cipher, sealed, context, what)

    def new_stream_key(self, workspace: UUID, stream: UUID) -> tuple[StreamKey, bytes]:
        """A fresh key, and its wrapped form for the database."""
        secret = os.urandom(KEY_BYTES)
        return StreamKey(secret, workspace, stream), _seal(self._cipher, secret, workspace.bytes + stream.bytes)

    def unwrap(self, workspace: UUID, stream: UUID, wrapped: bytes) -> StreamKey:
        secret = _open(self._cipher, wrapped, workspace.bytes + stream.bytes, "the stream's key")
        return StreamKey(secret, workspace, stream)
