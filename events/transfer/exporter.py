"""Exporting a workspace or one subject, from the log alone and as it stood at one moment."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from events.commands import expiry
from events.domain.access import Caller, Verb
from events.domain.files.model import File, Written
from events.domain.model import MEMFOLD, Event, Kind, Place, State
from events.domain.portability import Redaction
from events.domain.registry import RULES
from events.errors import DamagedLog, Forbidden
from events.identity import audit
from events.store import bases, bulk, foreseen
from events.store.codec import Envelope, open_event
from events.store.database import Connection
from events.store.head import Head
from events.store.log import Log
from events.store.past import may_know
from events.transfer import archive, records, turns

PIECE_BYTES = 2**18


@dataclass
class _Item:
    head: Head[Any]
    learned_seq: int
    rejections: list[str]
    arrived_seq: int  # the events before it are outside what is exported
    redaction: Redaction[Any] | None = None
    base: State | None = None
    blame: Any = None
    content: bytes = field(default=b"", repr=False)  # of a file, as far as its events have been written out

    @property
    def base_seq(self) -> int:
        return max(self.head.base_seq, self.arrived_seq)


class _Step(NamedTuple):
    item: _Item
    envelope: Envelope
    event: Event | None  # None up to the base

    @property
    def mentioned(self) -> list[UUID]:
        portability = RULES[self.item.head.kind].aggregate.portability
        values = filter(None, (self.event, self.item.base, self.item.head.state))
        return [stream for value in values for stream in portability.mentioned(value)]


async def export(log: Log, caller: Caller, subject: str | None = None) -> AsyncGenerator[bytes, None]:
    """The file, piece by piece. A refusal comes in place of the first piece. Close it when leaving off early."""
    caller.require(Verb.READ)
    caller.require_key_or_owner()
    if subject is not None and not caller.may_read(Place(caller.own_partition, subject)):
        raise Forbidden("This key exports only its own subject.")
    await expiry.before_serving(log, caller)  # the command line exports with no request
    foreseen.refuse()
    workspace, writer = caller.workspace, archive.Writer()
    async with turns.turn(), log.db.transaction(snapshot=True) as conn:
        yield writer.header(
            exported_at=datetime.now(UTC), workspace_id=workspace, subject=subject, complete=caller.is_person
        )
        walk = _Walk(log, conn, caller, writer)
        try:
            async with aclosing(walk.pieces(subject)) as pieces:
                async for piece in pieces:
                    yield piece
        except DamagedLog as error:
            yield writer.line("error", message=error.message)
            raise
        yield writer.end(items=walk.counts, withheld_count=walk.withheld)


class _Walk:
    def __init__(self, log: Log, conn: Connection, caller: Caller, writer: archive.Writer) -> None:
        self._log, self._conn, self._caller, self._writer = log, conn, caller, writer
        self.counts = Counter[str]()
        self.withheld = 0

    async def pieces(self, subject: str | None) -> AsyncGenerator[bytes, None]:
        async with aclosing(bulk.stream_steps(self._conn, self._caller, subject, [Kind.DOCUMENT])) as steps:
            async for found in steps:
                items = await self._items(found)
                shown = [(item.head, item.head.state.version) for item in items.values()]
                await audit.record_read(self._log.db, self._caller, shown)
                async with aclosing(bulk.event_steps(self._conn, self._caller.workspace, items)) as events:
                    async for some in events:
                        async for piece in self._written(await asyncio.to_thread(_opened, items, some)):
                            yield piece

    async def _fold(self, streams: Collection[UUID]) -> dict[UUID, Head[Any]]:
        return await self._log.reader.at(self._conn, self._caller.workspace, dict.fromkeys(streams)) if streams else {}

    async def _items(self, found: list[Any]) -> dict[UUID, _Item]:
        heads = await self._fold([stream for stream, withheld, *_ in found if not withheld])
        items = {}
        for stream, withheld, learned_seq, rejections, arrived_seq in found:
            if withheld:
                self.withheld += 1
                continue
            item = items[stream] = _Item(heads[stream], learned_seq, rejections, arrived_seq or 0)
            self.counts[item.head.kind.value] += 1
            if item.base_seq:
                item.base, item.blame = await self._base(item)
                item.content = item.base.content if isinstance(item.base, File) else b""
            if not self._caller.is_person:
                item.redaction, item.rejections = await self._redaction(item.head), []
                if RULES[item.head.kind].raw:  # without its words, learning again would take back its facts
                    item.content, item.blame, item.learned_seq = b"", None, item.head.seq
        return items

    async def _base(self, item: _Item) -> tuple[State, Any]:
        head = item.head
        if item.arrived_seq > head.base_seq:
            then = (await self._log.reader.at(self._conn, head.workspace, {head.stream: item.base_seq}))[head.stream]
            return then.state, None  # who wrote its lines is outside the export too
        return await bases.read(self._conn, head)

    async def _redaction(self, head: Head[Any]) -> Redaction[Any]:
        rules = RULES[head.kind]
        recorded = await self._log.reader.recorded(self._conn, head) if rules.keeps_every_version else []
        events = [(envelope.version, event) for envelope, event in recorded if event]
        return rules.aggregate.portability.redaction(head.state, events, raw=rules.raw)

    async def _written(self, steps: list[_Step]) -> AsyncIterator[bytes]:
        known: Collection[UUID] = ()
        if not self._caller.is_person:
            others = await self._fold({stream for step in steps for stream in step.mentioned})
            known = {stream for stream, head in others.items() if may_know(self._caller, head)}
        lines = (line for step in steps for line in self._lines(step, known))
        while piece := await asyncio.to_thread(_gather, lines):
            yield piece

    def _lines(self, step: _Step, known: Collection[UUID]) -> Iterator[bytes]:
        item, envelope, event = step
        head, redaction, line = item.head, item.redaction, self._writer.line
        if envelope.seq == 1:
            shown = replace(head, state=redaction.state(head.state, known)) if redaction else head
            yield line("item", **records.summary(shown), learned_seq=item.learned_seq, rejections=item.rejections)
            if item.base:
                base = redaction.state(item.base, known) if redaction else item.base
                yield line("base", id=head.stream, events=item.base_seq, **records.dump_base(base, item.blame))
        if redaction:
            if redaction.drops(event, envelope.version):
                return
            event = event and redaction.event(event, envelope.version, known)
            envelope = envelope._replace(version=min(envelope.version, redaction.last or envelope.version))
        if envelope.seq < item.arrived_seq and item.base:
            place = item.base.place
            envelope = envelope._replace(partition=place.partition, subject=place.subject, **MEMFOLD._asdict())
        if isinstance(event, Written):
            item.content = event.splice.apply(item.content)
        if event:  # it is written out in today's shape
            envelope = envelope._replace(schema=event.schema)
        is_served = envelope.version >= self._log.oldest_version(head)
        data = event and records.dump_event(event, item.content if is_served else None)
        yield line("event", id=head.stream, **records.dump_envelope(envelope), data=data)


def _opened(items: dict[UUID, _Item], found: list[Any]) -> list[_Step]:
    steps = []
    for stream, payload, *fields in found:
        item, envelope = items[stream], Envelope(*fields)
        try:
            event = (
                open_event(item.head.key, item.head.kind, envelope, payload) if envelope.seq > item.base_seq else None
            )
        except DamagedLog as error:
            raise DamagedLog(f"Stream {stream} is damaged: {error.message}.", stream=stream) from None
        steps.append(_Step(item, envelope, event))
    return steps


def _gather(lines: Iterator[bytes]) -> bytes:
    piece = bytearray()
    while len(piece) < PIECE_BYTES and (line := next(lines, None)):
        piece += line
    return bytes(piece)
