"""Exporting a workspace or one subject, from the log alone and as it stood at one moment."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from events.commands.items import shows_text
from events.domain.access import Caller, Verb
from events.domain.files.model import File, Written
from events.domain.model import MEMFOLD, MESSAGE_KINDS, Event, Kind, Place, State
from events.domain.procedures.model import ProcedureCreated, Revised
from events.domain.review import Reviewed
from events.errors import DamagedLog, Forbidden
from events.store import conditions
from events.store.codec import ENVELOPE_COLUMNS, Envelope, open_event, open_state
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.log import Log
from events.store.past import may_know
from events.transfer import archive, records, turns
from events.transfer.redaction import Redaction, mentioned

STREAMS_A_STEP = 32
EVENTS_A_STEP = 64
PIECE_BYTES = 2**18

# A document's past may lie outside what is exported. The last column is where the write that brought it in ends.
STREAMS = """
SELECT stream, withheld AND NOT %(complete)s, learned_seq,
    ARRAY(SELECT encode(digest, 'hex') FROM rejections r WHERE (r.workspace, r.stream) = (s.workspace, s.stream)),
    CASE WHEN kind = 'document' THEN (
        SELECT max(w.seq) FROM events w WHERE (w.workspace, w.stream) = (s.workspace, s.stream) AND w.task = (
            SELECT task FROM events WHERE (workspace, stream) = (s.workspace, s.stream) AND seq = (
                SELECT max(seq) + 1 FROM events e
                WHERE (workspace, stream) = (s.workspace, s.stream) AND NOT ({then}))))
    END
FROM streams s WHERE {now} ORDER BY stream
"""
EVENTS = f"""SELECT e.stream, e.payload, {ENVELOPE_COLUMNS} FROM events e
    WHERE workspace = %s AND stream = ANY(%s) ORDER BY stream, seq"""


@dataclass
class _Item:
    head: Head[Any]
    learned_seq: int
    rejections: list[str]
    arrived_seq: int  # the events before it are outside what is exported
    redaction: Redaction | None = None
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


async def export(log: Log, caller: Caller, subject: str | None = None) -> AsyncGenerator[bytes, None]:
    """The file, piece by piece. A refusal comes in place of the first piece. Close it when leaving off early."""
    caller.require(Verb.READ)
    if subject is not None and not caller.may_read(Place(caller.own_partition, subject)):
        raise Forbidden("This key exports only its own subject.")
    workspace, writer = caller.workspace, archive.Writer()
    async with turns.turn(), log.db.connection() as conn, conn.transaction():
        await conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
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
        now, parameters = self._scope("s", subject)
        # Only its owner, or a caller that is bound to nobody, reads a procedure's versions.
        now += " AND (s.kind <> 'procedure' OR s.subject = coalesce(%(bound_to)s, s.subject))"
        parameters |= {"complete": self._caller.is_person, "bound_to": self._caller.subject}
        async with self._conn.cursor("streams", binary=True) as streams:
            await streams.execute(STREAMS.format(now=now, then=self._scope("e", subject)[0]), parameters)
            while found := await streams.fetchmany(STREAMS_A_STEP):
                items = await self._items(found)
                async with self._conn.cursor("events", binary=True) as events:
                    await events.execute(EVENTS, (self._caller.workspace, list(items)))
                    while some := await events.fetchmany(EVENTS_A_STEP):
                        async for piece in self._written(await asyncio.to_thread(_opened, items, some)):
                            yield piece

    def _scope(self, table: str, subject: str | None) -> tuple[str, dict[str, Any]]:
        condition, parameters = conditions.readable(self._caller, table)
        if subject is not None:
            condition += f" AND {table}.subject = %(subject)s"
        return condition, {**parameters, "subject": subject}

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
                if item.redaction.blank:
                    item.content, item.blame = b"", None
                if item.redaction.blank or item.head.kind in MESSAGE_KINDS:  # or the gaps would take back their facts
                    item.learned_seq = item.head.seq
        return items

    async def _base(self, item: _Item) -> tuple[State, Any]:
        head = item.head
        if item.arrived_seq > head.base_seq:
            then = (await self._log.reader.at(self._conn, head.workspace, {head.stream: item.base_seq}))[head.stream]
            return then.state, None  # who wrote its lines is outside the export too
        query = "SELECT payload FROM snapshots WHERE workspace = %s AND stream = %s AND seq = %s"
        for (payload,) in await rows(self._conn, query, (head.workspace, head.stream, head.base_seq)):
            return open_state(head.key, head.kind, head.base_seq, payload)
        raise DamagedLog(f"Stream {head.stream} is damaged: its base is missing.")

    async def _redaction(self, head: Head[Any]) -> Redaction:
        if isinstance(head.state, File):
            return Redaction(blank=not shows_text(self._caller, head.kind))
        recorded = await self._log.reader.recorded(self._conn, head) if head.kind is Kind.PROCEDURE else []
        verdicts = [event for _, event in recorded if isinstance(event, Reviewed)]
        flagged = [
            envelope.version
            for envelope, event in recorded
            if isinstance(event, ProcedureCreated | Revised) and event.trust.withheld
        ]
        return Redaction.of(head.state, verdicts, flagged)

    async def _written(self, steps: list[_Step]) -> AsyncIterator[bytes]:
        known: Collection[UUID] = ()
        if not self._caller.is_person:
            values = (value for step in steps for value in (step.event, step.item.base, step.item.head.state))
            others = await self._fold({stream for value in values for stream in mentioned(value)})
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
                state = records.dump_state(redaction.state(item.base, known) if redaction else item.base)
                yield line("base", id=head.stream, events=item.base_seq, state=state, blame=item.blame)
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
