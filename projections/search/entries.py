"""What a stream gives the search index, and the passages that it is cut into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from blake3 import blake3

from projections.kinds.view import Layer


@dataclass(frozen=True)
class Entry:
    workspace: UUID
    stream: UUID
    corpus: str
    partition: str
    subject: str
    text: str
    markdown: bool = False
    name: str = ""
    """Matched as keywords only, so that a rename embeds nothing."""
    speaker: str = ""
    said_at: datetime | None = None
    """The latest time at which it was said."""
    thread: str = ""
    """The conversation in which it was said."""
    position: int = 0
    """Its message's number in the thread. The parts of one long message share it."""
    role: str = ""
    """`assistant` for an assistant's reply, and otherwise empty."""
    zone: str = ""
    """The time zone in which it was said: an IANA name or an offset. Empty is UTC."""
    superseded: bool = False
    pinned: bool = False
    standing: bool = False
    """A language model marked it as a standing constraint."""
    layer: Layer = Layer.PLAIN
    hints: str = ""
    """What a language model says that it settles, and how it may be asked for. Matched, but never shown."""
    facets: Mapping[str, Any] = field(default_factory=dict)
    """JSON for filters."""


@dataclass(frozen=True)
class Passage:
    text: str
    start: int
    """Where `text` begins in the entry's text, in UTF-8 bytes."""
    context: str = ""
    """What the text must be read with: its heading path, or a memory's hints."""
    opening: bool = True
    """Whether it is the first of its section."""

    @property
    def embedded_text(self) -> str:
        return with_context(self.context, self.text)

    @cached_property
    def digest(self) -> bytes:
        return blake3(self.embedded_text.encode()).digest(length=16)


def with_context(context: str, text: str) -> str:
    """Line endings do not change what a text means."""
    text = text.replace("\r\n", "\n")
    return f"{context}: {text}" if context else text
