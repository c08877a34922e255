"""The stored form of events and states, and the hash that chains them. Changing it changes the format."""

import zlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

import ormsgpack
from blake3 import blake3
from pydantic import TypeAdapter

from events.domain.model import Event, Kind, Stamp, State
from events.domain.registry import RULES
from events.domain.upcasting import BLAME, STATE, Fields, upcast
from events.errors import DamagedLog
from events.store.crypto import StreamKey

PLAIN, DEFLATED = b"\0", b"\1"
DEFLATE_FROM_BYTES = 1024
FIRST_LINK = bytes(32)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Envelope(NamedTuple):
    """The fields of an event that are fixed at commit, named as in the `events` table."""

    seq: int
    version: int
    at: datetime
    task: UUID
    schema: int
    type: str
    partition: str
    subject: str
    key_id: str
    principal: str
    digest: bytes

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.seq, self.at, self.principal)

    def chained(self, workspace: UUID, stream: UUID, previous: bytes) -> bytes:
        microseconds = (self.at - EPOCH) // timedelta(microseconds=1)
        fields = (workspace, stream, self.seq, self.version, microseconds, *self[3:])
        return blake3(previous + ormsgpack.packb(fields)).digest()


ENVELOPE_COLUMNS = ", ".join(f"e.{name}" for name in Envelope._fields)


adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def _pack(value: Any) -> bytes:
    packed = ormsgpack.packb(value)
    return DEFLATED + zlib.compress(packed, 1) if len(packed) >= DEFLATE_FROM_BYTES else PLAIN + packed


def _unpack(stored: bytes) -> Any:
    return ormsgpack.unpackb(zlib.decompress(stored[1:]) if stored[:1] == DEFLATED else stored[1:])


def seal_event(key: StreamKey, seq: int, event: Event) -> bytes:
    return key.seal("event", seq, _pack(event))


def event_of(kind: Kind, type_: str, schema: int, fields: Fields) -> Event:
    """An event from its stored fields, in today's shape."""
    aggregate = RULES[kind].aggregate
    if (cls := aggregate.events.get(type_)) is None:
        raise DamagedLog(f"this memfold knows no such event of a {kind}")
    event: Event = adapter(cls).validate_python(upcast(aggregate.upcasters, type_, fields, schema, cls.schema))
    return event


def state_of(kind: Kind, schema: int, fields: Fields, blame: Any) -> tuple[State, Any]:
    """A state from its stored fields, and the blame that a file's base carries with it, in today's shape."""
    aggregate = RULES[kind].aggregate
    upcasters, current = aggregate.upcasters, aggregate.state.schema
    state = adapter(aggregate.state).validate_python(upcast(upcasters, STATE, fields, schema, current))
    return state, blame and upcast(upcasters, BLAME, blame, schema, current)


def open_event(key: StreamKey, kind: Kind, envelope: Envelope, payload: bytes | None) -> Event:
    if payload is None:
        raise DamagedLog(f"event {envelope.seq} has lost its payload")
    return event_of(kind, envelope.type, envelope.schema, _unpack(key.open("event", envelope.seq, payload)))


def seal_state(key: StreamKey, seq: int, state: State, blame: Any = None) -> bytes:
    fields = adapter(type(state)).dump_python(state)
    return key.seal("snapshot", seq, _pack({"schema": state.schema, "state": fields, "blame": blame}))


def open_state(key: StreamKey, kind: Kind, seq: int, payload: bytes) -> tuple[State, Any]:
    stored = _unpack(key.open("snapshot", seq, payload))
    return state_of(kind, stored["schema"], stored["state"], stored["blame"])
