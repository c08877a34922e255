"""What is stored of the messages that a caller adds."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from events.domain.messages.model import LEARNED_ROLES, SPEAKING_ROLES, Message, Messages, MessagesStored, Mode, mark_of
from events.domain.model import Place
from events.text.recalled import without_recalled
from events.text.screen import strip_marker


@dataclass(frozen=True, kw_only=True)
class Add:
    messages: Sequence[Message] = field(repr=False)
    mode: Mode = "chat"
    session: str | None = None
    zone: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    supersedes: tuple[UUID, ...] = ()
    expires_at: datetime | None = None
    memories_expire_at: datetime | None = None
    both_sides: bool = False  # it learns from the user's turns and the assistant's alike, whatever the mode
    verbatim: bool = False

    @property
    def request(self) -> list[Any]:
        """What an idempotency key is held to."""
        unmarked = [replace(message, content=strip_marker(message.content)) for message in self.messages]
        more = [self.zone, self.metadata, self.supersedes, *filter(None, [self.expires_at])]
        if any(newer := [self.memories_expire_at, self.both_sides, self.verbatim]):
            more.append(newer)
        return [self.mode, self.session, unmarked, *(more if any(more) else ())]


def own_words(messages: Iterable[Message], stored: Collection[str]) -> list[Message]:
    """Without what was pasted into them from recall, or from a read. `stored` are the lines that memories say."""
    cleaned = (replace(one, content=strip_marker(without_recalled(one.content, stored))) for one in messages)
    return [message for message in cleaned if message.content.strip()]


def marks_of(place: Place, messages: Iterable[Message | None]) -> list[UUID]:
    return [mark for message in messages if message and (mark := mark_of(place, message))]


def is_unmarked(batch: Messages) -> bool:
    """Whether it was stored before batches had marks."""
    return batch.live and not batch.marks and any(message and message.id for message in batch.messages)


def decide(
    place: Place, command: Add, last: Messages | None, known: Collection[UUID], inherited: Collection[UUID] = ()
) -> MessagesStored:
    """`last` is the session's newest batch, `known` the marks that it has, and `inherited` those to keep for it."""
    messages = tuple(_unseen(place, command.messages, {*known, *inherited}))
    return MessagesStored(
        place=place if messages else replace(place, name=""),  # an empty batch takes no place in its session
        messages=messages,
        roles=SPEAKING_ROLES if command.both_sides else LEARNED_ROLES[command.mode],
        session=command.session if messages else None,
        first_position=last.first_position + len(last.messages) if last else 0,
        zone=command.zone,
        metadata=command.metadata,
        supersedes=command.supersedes,
        expires_at=command.expires_at,
        memories_expire_at=command.memories_expire_at,
        verbatim=command.verbatim,
        marks=(*marks_of(place, messages), *inherited) if messages else (),
    )


def _unseen(place: Place, messages: Sequence[Message], known: Collection[UUID]) -> Iterable[Message]:
    """A reply without an id counts as seen if it stands between two messages that were."""
    seen = [index for index, message in enumerate(messages) if mark_of(place, message) in known]
    again = set(seen)
    for index, message in enumerate(messages):
        if seen and index - 1 in again and index < seen[-1] and message.role != "user" and not message.id:
            again.add(index)
        if index not in again:
            yield message
