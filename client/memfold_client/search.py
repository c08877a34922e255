"""What a search over every kind of item returns."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from memfold_client.memories import Verification

SearchedKind = Literal["memory_file", "document", "path_file", "memory", "fact", "procedure"]


@dataclass(frozen=True, kw_only=True)
class Hit:
    kind: SearchedKind
    id: str
    name: str | None
    path: str | None
    version: int
    section: str | None
    text: str  # a memory whole; of anything else, the passage that matched
    verification: Verification | None
    partition: str | None
    subject_type: str | None
    subject_id: str | None
    said_at: datetime | None
    updated_at: datetime
    rank: int
    score: float


@dataclass(frozen=True, kw_only=True)
class Hits:
    hits: list[Hit]
    withheld_count: int
