"""What a search over every kind of item returns."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Verification = Literal["unverified", "approved", "rejected"]
SearchedKind = Literal["memory_file", "document", "path_file", "memory", "fact", "procedure"]


@dataclass(frozen=True, kw_only=True)
class Hit:
    kind: SearchedKind
    id: str
    name: str | None
    path: str | None
    title: str | None = None  # of a memory file whose own name could not be its `name`
    version: int
    section: str | None
    text: str  # a memory whole; of anything else, the passage that matched
    flag: str | None = None  # why the screen flagged this passage of a file or a document
    verification: Verification | None
    partition: str | None
    subject_type: str | None
    subject_id: str | None
    said_at: datetime | None
    updated_at: datetime
    rank: int
    score: float
    relevance: float = 0  # from 0 to 1; it is low for every hit when nothing fits
    speaker: str | None = None
    role: str | None = None  # "assistant" for what an assistant said
    said_on: str | None = None  # the day of `said_at` where it was said, as YYYY-MM-DD
    followed_by: str | None = None  # the id of a later hit that seems to replace it

    @property
    def voice(self) -> str | None:
        """Who said it, for showing: the speaker's name, "the assistant", or None for the subject's own words."""
        if self.role == "assistant" and self.subject_type == "user":
            return f"{self.speaker}, the assistant" if self.speaker else "the assistant"
        return self.speaker


@dataclass(frozen=True, kw_only=True)
class Hits:
    hits: list[Hit]
    withheld_count: int
