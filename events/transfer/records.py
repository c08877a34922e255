"""Events and states as JSON that can be read without memfold, and back."""

from base64 import b64decode, b64encode
from dataclasses import asdict
from typing import Any

from blake3 import blake3

from events.domain.files.model import File, Uploaded, Written
from events.domain.model import Event, Kind, State
from events.domain.registry import RULES
from events.store.codec import Envelope, adapter, event_of, state_of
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
        **RULES[head.kind].aggregate.portability.contents(state),
    }


def dump_envelope(envelope: Envelope) -> Record:
    return {name: value for name, value in envelope._asdict().items() if name not in ("seq", "digest")}


def dump_event(event: Event, content: bytes | None) -> Record:
    """A write to a file comes with the whole text that it left, if that is given, or else with its change."""
    if isinstance(event, Uploaded):
        return {"data": b64encode(event.data).decode(), "attributes": event.attributes, "again": event.again}
    data: Record = adapter(type(event)).dump_python(event, mode="json", exclude=DERIVED)
    if isinstance(event, Written):
        splice = event.splice
        data |= {"offset": splice.offset, "replaced_bytes": splice.length}
        data |= {"inserted": b64encode(splice.data).decode()} if content is None else {"content": content.decode()}
    return data


def load_event(kind: Kind, type_: str, schema: int, data: Record, before: State | None) -> Event:
    """Its data is first put as the log holds it, so that upcasters see one form."""
    cls = RULES[kind].aggregate.events.get(type_, Event)
    if cls is Uploaded:
        if kind is not Kind.DOCUMENT:
            raise ValueError("only a document has uploads")
        data = data | {"data": b64decode(data["data"], validate=True)}
    if not issubclass(cls, Written):
        return event_of(kind, type_, schema, data)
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
    derived = {"splice": asdict(splice), "size": len(new), "content_hash": blake3(new).digest()}
    return event_of(kind, type_, schema, data | derived)


def dump_base(state: State, blame: Any) -> Record:
    fields = {"state": adapter(type(state)).dump_python(state, mode="json", exclude=DERIVED), "blame": blame}
    return fields if state.schema == 1 else {"schema": state.schema, **fields}


def load_base(kind: Kind, schema: int, data: Record, blame: Record | None) -> tuple[State, Any]:
    if issubclass(RULES[kind].aggregate.state, File):
        content = data["content"].encode()
        data = data | {"content": content, "content_hash": blake3(content).digest()}
    return state_of(kind, schema, data, blame)
