"""A path file, note or conversation, as what facts are learned from."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Self
from uuid import UUID

from events.domain.files.model import File
from events.domain.model import Kind
from events.store.head import Head

FILE_ID_PREFIX = "file:"
NO_SUCH_SOURCE = "There is no such source."

Wanted = Mapping[str, Sequence[str]]  # a label filter: every name must have one of its values


class Source(NamedTuple):
    stream: UUID
    kind: str
    name: str
    attributes: dict[str, Any]
    size: int  # in bytes
    added_at: datetime

    @classmethod
    def of(cls, head: Head[Any]) -> Self:
        state = head.state
        if isinstance(state, File):
            size = len(state.content)
        else:
            size = sum(len(message.content.encode()) for message in state.messages if message)
        return cls(head.stream, head.kind, state.place.name, state.attributes, size, state.created_at)

    @property
    def title(self) -> str:
        """Never taken from the text, some of which may be withheld."""
        return self.attributes.get("title") or self.name or self.kind.capitalize()

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.attributes.get("labels", {}))

    @property
    def external_id(self) -> str | None:
        return external_id_of(self.kind, self.name)

    def carries(self, wanted: Wanted) -> bool:
        return all(self.labels.get(name) in values for name, values in wanted.items())


def external_id_of(kind: str, name: str) -> str | None:
    return FILE_ID_PREFIX + name if kind == Kind.PATH_FILE else name or None


def named_by(external_id: str) -> tuple[list[Kind], str]:
    """The kinds of stream that an external id can stand for, and its name among them."""
    if external_id.startswith(FILE_ID_PREFIX):
        return [Kind.PATH_FILE], external_id.removeprefix(FILE_ID_PREFIX)
    return [Kind.NOTE, Kind.CONVERSATION], external_id
