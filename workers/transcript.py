"""The new messages of a source, read after those that came before them in their session."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from uuid import UUID

from events.domain.memories.learning import Finding
from events.domain.memories.model import Said, Support, shelved_role
from events.domain.memories.parts import message_part
from events.domain.messages.exchanges import Slot, has_replies, is_orphan, slots_of, with_answered
from events.domain.messages.model import Messages
from events.domain.model import Kind
from events.store.head import Head
from events.text.recalled import without_recalled
from events.text.screen import screen, strip_marker
from events.text.zones import zone_of
from workers.extraction import Statement, Turn, verbatim

SILENT_ROLES = ("system", "tool")
MESSAGES_BEFORE = 500  # as many as a batch can hold


class Transcript:
    """It reads through its messages, so keep it off the event loop."""

    def __init__(self, source: Head[Messages], earlier: Sequence[Head[Messages]], new: Collection[int]) -> None:
        """`earlier` are the batches before it, in order, and `new` the numbers of the messages to learn from."""
        self._source, self._batch = source, source.state
        # Only so much of a long conversation that a turn's cost does not grow with it.
        near = slice(max(min(new, default=0) - MESSAGES_BEFORE, 0), max(new, default=-1) + 1)
        before = [slot for one in earlier for slot in slots_of(one.stream, one.state)] if not near.start else []
        self.slots = [*before, *slots_of(source.stream, source.state, near)]
        self._by_key = {self.key(slot): slot for slot in self.slots if slot.message}
        self._new = {key for key, slot in self._by_key.items() if slot.source == source.stream and slot.number in new}
        self._flags: dict[str, str | None] = {}

    @cached_property
    def turns(self) -> list[Turn]:
        """From the first new message on, behind the one that it may answer."""
        first = next((n for n, slot in enumerate(self.slots) if slot.message and self.key(slot) in self._new), None)
        if first is None:
            return []
        spoken = (slot for slot in reversed(self.slots[:first]) if slot.role not in SILENT_ROLES)
        slots = [*filter(None, [next(spoken, None)]), *self.slots[first:]]
        return [self.turn(slot) for slot in slots]

    def in_own_words(self) -> list[Finding]:
        spoken = [turn for turn in self.turns if turn.role not in SILENT_ROLES]
        if self._batch.verbatim:
            return self.findings([verbatim.whole(turn) for turn in spoken if turn.role in self._batch.roles])
        return self.findings(verbatim.from_turns(spoken, roles=self._batch.roles))

    def behind_facts(self) -> list[Finding]:
        """Its own words, for recall alone: before a language model has answered, and for what it leaves out."""
        return [replace(one, background=True, role=shelved_role(one.role)) for one in self.in_own_words()]

    def to_distil(self) -> list[int]:
        roles = (*self._batch.roles, "assistant") if self.has_replies else self._batch.roles
        new = (slot for key, slot in self._by_key.items() if key in self._new)
        return [slot.number for slot in new if slot.message and slot.message.role in roles]

    @property
    def has_replies(self) -> bool:
        return self._source.kind is Kind.BATCH and has_replies(self._batch)

    def findings(self, statements: Sequence[Statement]) -> list[Finding]:
        """Of the statements from new messages. Those of the last message supersede what the caller named."""
        found = [self.finding(statement) for statement in statements if statement.turns[0] in self._new]
        last = max((one.support.position or 0 for one in found), default=None)
        return [
            replace(one, supersedes=(*one.supersedes, *self._batch.supersedes)) if one.support.position == last else one
            for one in found
        ]

    def replies(self) -> list[Finding]:
        """What the assistant said in a user's chat, unless the message that it answers is gone."""
        if not self.has_replies:
            return []
        return [
            replace(self.finding(statement), background=True, follows=tuple(map(said_of, answered)))
            for reply, answered in with_answered(self.slots)
            if self.key(reply) in self._new and not is_orphan(answered)
            for statement in verbatim.from_reply(self.turn(reply))
        ]

    def key(self, slot: Slot) -> str:
        """A message's part, if it is of this source."""
        part = said_of(slot).part if slot.message else str(slot.number)
        return part if slot.source == self._source.stream else f"{slot.source.hex}/{part}"

    def turn(self, slot: Slot) -> Turn:
        """An erased message is an empty turn, so that the next one is not taken to answer the one before."""
        if (message := slot.message) is None:
            return Turn(self.key(slot), "", "")
        text = message.content if self._source.kind is Kind.BATCH else without_recalled(message.content)
        said_at = message.said_at and message.said_at.astimezone(zone_of(self._zone))
        return Turn(self.key(slot), message.role, strip_marker(text), message.speaker, said_at)

    @property
    def _zone(self) -> str:
        return self._batch.zone or self._batch.attributes.get("zone", "")

    def flag(self, key: str) -> str | None:
        """Of the whole message: a secret cut in two may look harmless in halves."""
        if key not in self._flags:
            turn = self.turn(self._by_key[key])
            self._flags[key] = screen(turn.text) or screen(turn.speaker)
        return self._flags[key]

    def finding(self, statement: Statement) -> Finding:
        slots = [self._by_key[key] for key in statement.turns]
        main, message, batch = statement.turns[0], slots[0].message, self._batch
        assert message is not None
        support = Support(
            source=self._source.stream,
            parts=tuple(said_of(slot).part for slot in slots if slot.source == self._source.stream),
            said_at=message.said_at or batch.created_at,
            # A batch's words are not copied: erasing one of its messages must leave them nowhere.
            quote=None if self._source.kind is Kind.BATCH else statement.other_words,
            message_ids=tuple(slot.message.id for slot in slots if slot.message and slot.message.id),
            session=batch.session,
            position=batch.first_position + slots[0].number,
            zone=self._zone,
            metadata=batch.metadata,
            expires_at=batch.memories_expire_at,
        )
        finding = replace(statement.finding(support, self.flag(main)), speaker=message.speaker, role=message.role)
        if statement.lender:
            return replace(finding, lender=said_of(self._by_key[statement.lender]), own_words=statement.quote)
        return finding


def in_order(findings: Collection[Finding]) -> list[Finding]:
    """As they were said, so that each comes after those that it follows."""
    return sorted(findings, key=lambda finding: (finding.support.position or 0, finding.background))


def other_sources(findings: Collection[Finding]) -> set[UUID]:
    """The earlier batches whose memories the findings are tied to."""
    return {said.source for one in findings for said in one.neighbours if said.source != one.support.source}


def said_of(slot: Slot) -> Said:
    assert slot.message is not None
    return Said(slot.source, message_part(slot.number, slot.message))
