"""Adding notes and conversations for a worker to learn from, and sending them again."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from events.commands.source import FILE_ID_PREFIX
from events.commands.source_removals import remove
from events.commands.space import Space
from events.domain.access import Verb
from events.domain.files.path_files import MAX_BYTES, check_length
from events.domain.files.rules import Put
from events.domain.messages.model import LEARNED_ROLES, Message, Messages, MessagesAppended, MessagesStored
from events.domain.model import Event, Kind, Place
from events.errors import Conflict, Forbidden, Invalid, MemfoldError, TooLarge
from events.store.head import Head
from events.store.idempotency import Idempotency
from events.store.transaction import Outcome, Transaction

REFUSALS = (Invalid, TooLarge, Conflict, Forbidden)  # raised before anything of the item is written


@dataclass(frozen=True, kw_only=True)
class Addition:
    """A note's text or a conversation's messages. Under a name that is in use, it updates that source."""

    content: str | tuple[Message, ...] = field(repr=False)
    external_id: str | None = None
    session: str | None = None  # an external id under which messages are appended
    title: str | None = None  # None keeps it
    labels: dict[str, str] | None = None  # None keeps them
    said_at: datetime | None = None  # with the speaker's offset

    def __post_init__(self) -> None:
        if self.session and (self.kind is Kind.NOTE or self.external_id or self.said_at):
            raise Invalid("session: it goes with messages, and without external_id and said_at.")
        if self.name.startswith(FILE_ID_PREFIX):
            raise Invalid(f"{'session' if self.session else 'external_id'}: '{FILE_ID_PREFIX}' is reserved for files.")
        if isinstance(self.content, str):
            check_length(len(self.content))
            if not self.content.strip():
                raise Invalid("text: it must not be blank.")
        else:
            check_length(sum(len(message.content) for message in self.content), "messages")
            if not (self.content or self.session):  # a session's new turns may all be tool calls
                raise Invalid("messages: none of them has text, system and developer turns aside.")

    @property
    def kind(self) -> Kind:
        return Kind.NOTE if isinstance(self.content, str) else Kind.CONVERSATION

    @property
    def name(self) -> str:
        return self.session or self.external_id or ""

    @property
    def in_utc(self) -> "Addition":
        return replace(self, said_at=self.said_at.astimezone(UTC)) if self.said_at else self

    def attributes(self, before: dict[str, Any]) -> dict[str, Any]:
        attributes = {
            "title": before.get("title") if self.title is None else self.title,
            "labels": before.get("labels") if self.labels is None else self.labels,
            "said_at": self.said_at and self.said_at.astimezone(UTC).isoformat(),
            "zone": self.said_at and self.said_at.utcoffset() and f"{self.said_at:%z}"[:5],
        }
        return {name: value for name, value in attributes.items() if value}

    def decide(self, place: Place, state: Any, attributes: dict[str, Any]) -> list[Event]:
        if isinstance(self.content, str):
            content = self.content.encode()
            put = Put(place=place, max_bytes=MAX_BYTES, limits_headings=False, content=content, attributes=attributes)
            return put(state)
        said_at = self.in_utc.said_at
        messages = tuple(replace(message, said_at=said_at) for message in self.content)
        if state is None or not (self.session or _holds(state, messages)):
            roles = LEARNED_ROLES["chat"]
            return [MessagesStored(place=place, messages=messages, roles=roles, attributes=attributes)]
        new = messages if self.session else ()
        return [MessagesAppended(messages=new, attributes=attributes)] if new or attributes != state.attributes else []


def _holds(conversation: Messages, messages: Sequence[Message]) -> bool:
    held = [message and (message.role, message.speaker, message.content) for message in conversation.messages]
    return held == [(message.role, message.speaker, message.content) for message in messages]


async def add(space: Space, addition: Addition, *, idempotency_key: str | None = None) -> Outcome[Any]:
    idempotency = Idempotency.of(idempotency_key, ["memories", space.place()], [addition.in_utc], caller=space.caller)
    return await space.transact(lambda tx: _add(tx, space, addition, idempotency))


async def add_many(
    space: Space, items: Sequence[tuple[Space, Addition] | MemfoldError]
) -> tuple[list[Head[Any] | MemfoldError], UUID]:
    """Add each item to its own space, or give the reason why not. One task covers them all."""
    space.require(Verb.WRITE)

    async def work(tx: Transaction) -> tuple[list[Head[Any] | MemfoldError], UUID]:
        results: list[Head[Any] | MemfoldError] = []
        for item in items:
            try:
                results.append(item if isinstance(item, MemfoldError) else (await _add(tx, *item)).head)
            except REFUSALS as refusal:
                results.append(refusal)
        return results, await tx.finished_task(Kind.NOTE, space.place())

    return await space.transact(work)


async def _add(
    tx: Transaction, space: Space, addition: Addition, idempotency: Idempotency | None = None
) -> Outcome[Any]:
    space.require(Verb.WRITE)
    held = None
    if name := addition.name:
        await space.take_turn(tx, name)  # notes and conversations share names, which no index sees to
        held = await tx.lock(space.address(Kind.NOTE, name)) or await tx.lock(space.address(Kind.CONVERSATION, name))
    if first := await tx.repeated(idempotency):
        return first
    attributes = addition.attributes(held.state.attributes if held else {})
    if held and held.kind is not addition.kind:
        if addition.session:
            raise Conflict("session: a note has this as its external_id.")
        await remove(tx, [held.stream])
        await tx.flush()
        held = None
    events = addition.decide(space.place(name), held.state if held else None, attributes)
    if held and not events:
        return await tx.unchanged(held, idempotency)
    return Outcome(tx.add(held or addition.kind, *events, idempotency=idempotency), changed=True)
