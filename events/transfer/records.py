"""Events and states as JSON that can be read without memfold, and back."""

from base64 import b64decode, b64encode
from dataclasses import asdict, replace
from typing import Any

from blake3 import blake3

from events.domain.files.model import File, Written
from events.domain.memories.model import Memory
from events.domain.messages.model import Messages
from events.domain.model import Event, Kind, State
from events.domain.registry import AGGREGATES
from events.store.codec import Envelope, adapter
from events.store.head import Head
from events.text.splice import Splice
from events.transfer.archive import Record

DERIVED = {"splice", "size", "content_hash"}  # an import works these out from the text


def summary(head: Head[Any]) -> Record:
    """An item as it stands, for whoever reads the file. An import folds its events instead."""
    state = head.state
    return {
        "id": head.stream,
        "kind": head.kind,
        **asdict(state.place),
        "live": state.live,
        "version": state.version,
        "created_at": state.created_at,
        "updated_at": state.updated_at,
        **_contents(state),
    }


def _contents(state: Any) -> Record:
    match state:
        case File():
            return {"content": state.content.decode(), "attributes": state.attributes}
        case Messages():
            return {"messages": state.messages, "attributes": state.attributes}
        case Memory():
            about = {"speaker": state.speaker, "category": state.category, "said_at": state.said_at}
            return {"content": state.content, **about, **asdict(state.trust)}
    edition = state.shown
    return {**asdict(edition.wording), **asdict(edition.trust), "visibility": state.visibility}


def dump_envelope(envelope: Envelope) -> Record:
    return {name: value for name, value in envelope._asdict().items() if name not in ("seq", "digest")}


def dump_event(event: Event, content: bytes | None) -> Record:
    """A write to a file comes with the whole text that it left, if that is given, or else with its change."""
    data: Record = adapter(type(event)).dump_python(event, mode="json", exclude=DERIVED)
    if isinstance(event, Written):
        splice = event.splice
        data |= {"offset": splice.offset, "replaced_bytes": splice.length}
        data |= {"inserted": b64encode(splice.data).decode()} if content is None else {"content": content.decode()}
    return data


def load_event(kind: Kind, type_: str, schema: int, data: Record, before: State | None) -> Event:
    cls = AGGREGATES[kind].events.get(type_)
    if cls is None or cls.schema != schema:
        raise ValueError(f"this memfold knows no such event of a {kind}")
    if not issubclass(cls, Written):
        event: Event = adapter(cls).validate_python(data)
        return event
    old = before.content if isinstance(before, File) else b""
    offset, length = int(data["offset"]), int(data["replaced_bytes"])
    if "content" in data:
        new = data["content"].encode()
        splice = Splice(offset, length, new[offset : offset + length + len(new) - len(old)])
    else:
        splice = Splice(offset, length, b64decode(data["inserted"], validate=True))
        new = splice.apply(old)
    if not 0 <= offset <= offset + length <= len(old) or splice.apply(old) != new:
        raise ValueError("the change does not lead from the version before to this one")
    derived = {"splice": splice, "size": len(new), "content_hash": blake3(new).digest()}
    written: Written = adapter(cls).validate_python(data | derived)
    return written


def dump_state(state: State) -> Record:
    data: Record = adapter(type(state)).dump_python(state, mode="json", exclude=DERIVED)
    return data


def load_state(kind: Kind, data: Record) -> State:
    state: State = adapter(AGGREGATES[kind].state).validate_python({**data, "content_hash": b""})
    return replace(state, content_hash=blake3(state.content).digest()) if isinstance(state, File) else state
