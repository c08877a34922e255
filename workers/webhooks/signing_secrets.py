"""A webhook's signing secret, which the database holds only under the master key."""

import base64
import secrets
from uuid import UUID

from events.store.crypto import MasterKey

PREFIX = "whsec_"
SECRET_BYTES = 32


def _context(workspace: UUID, webhook: UUID) -> bytes:
    return workspace.bytes + webhook.bytes + b"webhook"


def new(master_key: MasterKey, workspace: UUID, webhook: UUID) -> tuple[str, bytes]:
    """As its owner is shown it, and sealed."""
    secret = secrets.token_bytes(SECRET_BYTES)
    return PREFIX + base64.b64encode(secret).decode(), master_key.seal(secret, _context(workspace, webhook))


def unseal(master_key: MasterKey, workspace: UUID, webhook: UUID, sealed: bytes) -> bytes:
    return master_key.open(sealed, _context(workspace, webhook), "the signing secret")
