"""The new messages of a source, read after those that came before them in their session."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from uuid import UUID

from events.domain.memories.learning import Finding, Said
from events.domain.memories.model import Support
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


class Transcript:
    """It reads through its messages, so keep it off the event loop."""

    def __init__(self, source: Head[Messages], earlier: Sequence[Head[Messages]], seen: Collection[str]) -> None:
        """`earlier` are the batches before it, in order, and `seen` the parts that were learned from before."""
        self._source, self._batch = source, source.state
        self._slots = [slot for one in (*earlier, source) for slot in slots_of(one.stream, one.state)]
        self._by_key = {self._key(slot): slot for slot in self._slots if slot.message}
        self._new = {key for key, slot in self._by_key.items() if slot.source == source.stream and key not in seen}
        self._flags: dict[str, str | None] = {}

    @cached_property
    def turns(self) -> list[Turn]:
        """From the first new message on, behind the one that it may answer."""
        first = next((n for n, slot in enumerate(self._slots) if slot.message and self._key(slot) in self._new), None)
        if first is None:
            return []
        spoken = (slot for slot in reversed(self._slots[:first]) if slot.role not in SILENT_ROLES)
        slots = [*filter(None, [next(spoken, None)]), *self._slots[first:]]
        return [self._turn(slot) for slot in slots]

    def in_own_words(self) -> list[Finding]:
        spoken = [turn for turn in self.turns if turn.role not in SILENT_ROLES]
        return self.findings(verbatim.from_turns(spoken, roles=self._batch.roles))

    def findings(self, statements: Sequence[Statement]) -> list[Finding]:
        """Of the statements from new messages. Those of the last message supersede what the caller named."""
        found = [self._finding(statement) for statement in statements if statement.turns[0] in self._new]
        last = max((one.support.position or 0 for one in found), default=None)
        return [
            replace(one, supersedes=(*one.supersedes, *self._batch.supersedes)) if one.support.position == last else one
            for one in found
        ]

    def replies(self) -> list[Finding]:
        """What the assistant said in a user's chat, unless the message that it answers is gone."""
        if self._source.kind is not Kind.BATCH or not has_replies(self._batch):
            return []
        return [
            replace(self._finding(statement), background=True, follows=tuple(map(_said, answered)))
            for reply, answered in with_answered(self._slots)
            if self._key(reply) in self._new and not is_orphan(answered)
            for statement in verbatim.from_reply(self._turn(reply))
        ]

    def _key(self, slot: Slot) -> str:
        """A message's part, if it is of this source."""
        part = _said(slot).part if slot.message else str(slot.number)
        return part if slot.source == self._source.stream else f"{slot.source.hex}/{part}"

    def _turn(self, slot: Slot) -> Turn:
        """An erased message is an empty turn, so that the next one is not taken to answer the one before."""
        if (message := slot.message) is None:
            return Turn(self._key(slot), "", "")
        text = message.content if self._source.kind is Kind.BATCH else without_recalled(message.content)
        said_at = message.said_at and message.said_at.astimezone(zone_of(self._zone))
        return Turn(self._key(slot), message.role, strip_marker(text), message.speaker, said_at)

    @property
    def _zone(self) -> str:
        return self._batch.zone or self._batch.attributes.get("zone", "")

    def _finding(self, statement: Statement) -> Finding:
        slots = [self._by_key[key] for key in statement.turns]
        main, message, batch = statement.turns[0], slots[0].message, self._batch
        assert message is not None
        if main not in self._flags:  # of the whole message: a secret cut in two may look harmless in halves
            self._flags[main] = screen(self._turn(slots[0]).text) or screen(message.speaker)
        support = Support(
            source=self._source.stream,
            parts=tuple(_said(slot).part for slot in slots if slot.source == self._source.stream),
            said_at=message.said_at or batch.created_at,
            # A batch's words are not copied: erasing one of its messages must leave them nowhere.
            quote=None if self._source.kind is Kind.BATCH else statement.other_words,
            message_ids=tuple(slot.message.id for slot in slots if slot.message and slot.message.id),
            session=batch.session,
            position=batch.first_position + slots[0].number,
            zone=self._zone,
            metadata=batch.metadata,
        )
        finding = replace(statement.finding(support, self._flags[main]), speaker=message.speaker, role=message.role)
        if statement.lender:
            return replace(finding, lender=_said(self._by_key[statement.lender]), own_words=statement.quote)
        return finding


def in_order(findings: Collection[Finding]) -> list[Finding]:
    """As they were said, so that each comes after those that it follows."""
    return sorted(findings, key=lambda finding: (finding.support.position or 0, finding.background))


def other_sources(findings: Collection[Finding]) -> set[UUID]:
    """The earlier batches whose memories the findings are tied to."""
    return {said.source for one in findings for said in one.neighbours if said.source != one.support.source}


def _said(slot: Slot) -> Said:
    assert slot.message is not None
    return Said(slot.source, message_part(slot.number, slot.message))
