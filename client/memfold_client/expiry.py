"""When a file or a memory is deleted."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from memfold_client._drivers import Mode
from memfold_client.tasks import Write

Expiry = datetime | Literal["never"]  # a time needs a time zone


@dataclass(frozen=True, kw_only=True)
class ExpirySet(Write[Mode]):
    id: str
    expires_at: datetime | None
