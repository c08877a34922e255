"""What an extractor takes and gives."""

from dataclasses import dataclass
from datetime import datetime

from events.errors import MemfoldError


@dataclass(frozen=True, slots=True)
class Turn:
    key: str
    role: str
    text: str
    speaker: str = ""
    said_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    category: str
    confidence: float
    turns: tuple[str, ...]  # keys of the turns it rests on, the main one first
    quote: str  # the words it was taken from
    supersedes: tuple[str, ...] = ()  # ids of the known memories it contradicts


@dataclass(frozen=True, slots=True)
class Known:
    """A memory that a new statement may repeat or contradict."""

    id: str
    text: str
    said_at: datetime | None


class ExtractionFailed(MemfoldError):
    """The language model's reply is unusable. The message holds no user's text and no API key."""
