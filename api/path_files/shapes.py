"""The objects that several of this API's replies share."""

from typing import Any

from typing_extensions import TypedDict

from events.log.head import Head


class SourceRef(TypedDict):
    id: str
    kind: str
    title: str
    labels: dict[str, str]


def source_ref(head: Head[Any]) -> SourceRef:
    state = head.state
    return SourceRef(id=head.stream.hex, kind="note", title=state.place.name, labels=state.attributes.get("labels", {}))
