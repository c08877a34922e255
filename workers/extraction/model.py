"""What an extractor takes and gives."""

from dataclasses import dataclass
from datetime import datetime

from events.domain.memories.learning import Finding
from events.domain.memories.model import Support
from events.text.screen import screen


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
    lender: str | None = None  # the key of the turn that all but its `quote` came from

    @property
    def other_words(self) -> str | None:
        return None if self.quote == self.text else self.quote

    def finding(self, support: Support, flag: str | None) -> Finding:
        """`flag` is what the screen made of the words that it was taken from."""
        return Finding(
            text=self.text,
            speaker="",
            category=self.category,
            confidence=self.confidence,
            support=support,
            flag=flag or (screen(self.text) if self.other_words else None),
        )
