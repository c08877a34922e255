"""A memory's state."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple
from uuid import UUID

from blake3 import blake3

from events.domain.memories.gist import Gist
from events.domain.model import TIE, Kind, Link, State
from events.domain.review import Trust
from events.text.restating import Claim, claims_of
from events.text.screen import fingerprint
from events.text.zones import zone_of

Ending = Literal["deleted", "retracted", "superseded"]

Effect = Literal["none", "outdated", "hidden"]

KEPT_REVISIONS = 100
MAX_MEMORY_CHARACTERS = 8000
MAX_METADATA_BYTES = 4096
BACKGROUND = "~"  # starts the name of a background memory, so that the log can tell them without folding them


def name_of(speaker: str, text: str) -> str:
    """The name under which a repeat finds the memory that already says it."""
    return blake3(f"{speaker.casefold()}\n{fingerprint(text)}".encode()).hexdigest(16)


def shelved_role(role: str) -> str:
    """Of words that go behind facts. An agent's own notes must not pass for replies to a user there."""
    return "" if role == "assistant" else role


class Saying(NamedTuple):
    """The labels that came with a memory, one or more of the times that it was said."""

    session: str | None
    metadata: dict[str, Any]


class Said(NamedTuple):
    """A message, by its batch and its part."""

    source: UUID
    part: str


@dataclass(frozen=True, kw_only=True)
class Support:
    """One time that it was said."""

    source: UUID
    parts: tuple[str, ...]  # of the source: its messages or statements, the main one first
    said_at: datetime
    quote: str | None = field(default=None, repr=False)  # the words, where they differ from the memory's
    message_ids: tuple[str, ...] = ()
    session: str | None = None
    position: int | None = None  # of the main message in its conversation
    zone: str = ""  # the speaker's time zone, if it is known
    metadata: dict[str, Any] = field(default_factory=dict)
    gist: Gist | None = field(default=None, repr=False)  # if a language model distilled the memory from it
    expires_at: datetime | None = None  # how long the memory was to last, by this saying

    @property
    def said(self) -> Said:
        return Said(self.source, self.parts[0])


@dataclass(frozen=True, kw_only=True)
class Tie:
    """To a memory whose words this one may hold: one that it answers, restates or stands behind."""

    anchor: UUID
    version: int  # the anchor's, then
    lends: bool = False  # the anchor only gave it a question to be read with
    effect: Effect = "none"  # of what has become of the anchor


@dataclass(frozen=True, kw_only=True)
class Revision:
    version: int
    content: str = field(repr=False)
    trust: Trust
    principal: str
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Memory(State):
    number: int
    content: str = field(repr=False)
    speaker: str
    category: str
    confidence: float
    trust: Trust
    principal: str  # who wrote this version
    said_at: datetime  # the last time it was said
    supports: tuple[Support, ...]
    former_sources: tuple[UUID, ...] = ()  # which once said it, and so still answer for its erasure
    earlier: tuple[Revision, ...] = ()  # kept here so that they outlive the erasure of a source
    replaces: tuple[UUID, ...] = ()
    ending: Ending | None = None
    superseded_by: UUID | None = None
    superseded_on: str | None = None
    role: str = ""  # of the message that it came from, if that is known
    background: bool = False  # kept for recall but not listed, as a chat's replies are
    own_words: str | None = field(default=None, repr=False)  # where the rest of its first text was borrowed
    ties: tuple[Tie, ...] = ()
    pinned: bool = False
    shelved: bool = False  # a language model has read these words, and its facts now speak for them
    asks_to_forget: bool = False  # it is a request, and approving it deletes what it `replaces`
    own_metadata: dict[str, Any] = field(default_factory=dict)  # set on it directly, over what it was said with
    relabelled_at: datetime | None = None

    @property
    def is_reply(self) -> bool:
        """Whether it is what an assistant said or did in somebody's chat."""
        return self.background and self.role == "assistant"

    @property
    def gist(self) -> Gist | None:
        """The last that a language model gave it, with the first start that it was told."""
        told = [one.gist for one in sorted(self.supports, key=lambda support: support.said_at) if one.gist]
        starts = (gist.valid_from for gist in told if gist.valid_from)
        return replace(told[-1], valid_from=next(starts, None)) if told else None

    @property
    def begins(self) -> str:
        """When what it supersedes stopped being true."""
        said = self.said_on.isoformat()
        return min((self.gist and self.gist.valid_from) or said, said)  # a new plan ends the old one at once

    @property
    def valid_until(self) -> str | None:
        ends = (
            self.gist.valid_until if self.gist else None,
            self.superseded_on if self.ending == "superseded" else None,
        )
        return min(filter(None, ends), default=None)

    @property
    def is_own_words(self) -> bool:
        """Whether it is a message as it was said, kept behind whatever is distilled from it."""
        return self.background and not any(support.gist for support in self.supports)

    @property
    def gave_way(self) -> bool:
        """Whether it ended because its messages were learned from again. They still say it."""
        return self.ending == "retracted" and bool(self.supports)

    @property
    def zone(self) -> str:
        return latest.zone if (latest := self.latest) else ""

    @property
    def metadata(self) -> dict[str, Any]:
        """Of every time that it was said; a later value stands."""
        return {name: value for saying in self.sayings for name, value in saying.metadata.items()}

    @property
    def sayings(self) -> list[Saying]:
        """The different ones, the latest last. There is always one."""
        in_order = sorted(self.supports, key=lambda support: support.said_at)
        every = [Saying(one.session, one.metadata | self.own_metadata) for one in in_order]
        return list({repr(one): one for one in reversed(every)}.values())[::-1] or [Saying(None, self.own_metadata)]

    @property
    def first_said_at(self) -> datetime:
        return min((support.said_at for support in self.supports), default=self.said_at)

    @property
    def changed_at(self) -> datetime:
        """When it was last said, corrected or given metadata."""
        return max(filter(None, (self.said_at, self.updated_at if self.earlier else None, self.relabelled_at)))

    @property
    def said_on(self) -> date:
        """The day on which it was last said, where it was said."""
        return self.said_at.astimezone(zone_of(self.zone)).date()

    @cached_property
    def claims(self) -> list[Claim]:
        """Of every text that it has had."""
        texts = dict.fromkeys(revision.content for revision in (self.revision, *self.earlier))
        return [claim for text in texts for claim in claims_of(text)]

    @property
    def latest(self) -> Support | None:
        return max(self.supports, key=lambda support: support.said_at, default=None)

    @property
    def message_ids(self) -> list[str]:
        """The callers' ids for the messages that say it, the main one first."""
        newest_first = sorted(self.supports, key=lambda support: support.said_at, reverse=True)
        return list(dict.fromkeys(id_ for support in newest_first for id_ in support.message_ids))

    @property
    def revision(self) -> Revision:
        return Revision(
            version=self.version,
            content=self.content,
            trust=self.trust,
            principal=self.principal,
            at=self.updated_at,
        )

    @property
    def is_gone(self) -> bool:
        """Whether it has ended with nothing in its place."""
        return self.ending in ("deleted", "retracted")

    @property
    def is_hidden(self) -> bool:
        """By a tie. A person who approved a short answer saw the question that it borrowed."""
        approved = self.trust.verification == "approved"
        return any(tie.effect == "hidden" and not (tie.lends and approved) for tie in self.ties)

    @property
    def is_outdated(self) -> bool:
        """What an assistant did stays true, though what it was told has changed."""
        follows = any(tie.effect == "outdated" for tie in self.ties)
        return self.ending == "superseded" or (follows and not self.gist)

    @property
    def withheld(self) -> bool:
        return self.trust.withheld or self.is_hidden

    @property
    def public_number(self) -> int:
        return self.number

    @cached_property
    def links(self) -> frozenset[Link]:
        active = (Link(support.source, part, True) for support in self.supports for part in support.parts)
        former = (Link(source, "", False) for source in self.former_sources)
        return frozenset((*active, *former, *(Link(tie.anchor, TIE, False) for tie in self.ties)))

    @property
    def weight(self) -> int:
        return len(self.content) * (1 + len(self.earlier)) + 400 * len(self.supports)

    @property
    def oldest_version(self) -> int:
        return self.earlier[0].version if self.earlier else self.version

    def revision_of(self, version: int) -> Revision | None:
        """A version's text with the last verdict on it, unless it is too old to have been kept."""
        return next((revision for revision in (self.revision, *self.earlier) if revision.version == version), None)

    def withholds(self, version: int) -> bool:
        """Also a version that was still withheld when it was replaced."""
        revision = self.revision_of(version)
        return self.withheld or bool(revision and revision.trust.withheld)

    def would_supersede(self, rival: "Memory") -> bool:
        """Whether approving it ends one that it `replaces`: not if that has been said again since."""
        if self.asks_to_forget:
            return self.live and not rival.is_gone
        return self.live and rival.live and rival.said_at <= self.said_at

    def holds_name(self, kind: Kind) -> bool:
        """A withheld memory keeps its name even when it has ended, so that its text cannot slip back in."""
        return self.place.name not in ("", BACKGROUND) and (self.live or self.withheld)
