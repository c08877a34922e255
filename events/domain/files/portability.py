"""A file in an export."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

from events.domain.files.model import File, Written
from events.domain.model import Event
from events.domain.portability import Portability, Redaction, Rescreen
from events.text.splice import Splice


class _Emptied(Redaction[File]):
    def event(self, event: Event, version: int, known: Collection[UUID]) -> Event:
        return replace(event, splice=Splice(0, 0, b"")) if isinstance(event, Written) else event

    def state(self, state: File, known: Collection[UUID]) -> File:
        return replace(state, content=b"")


class FilePortability(Portability[File]):
    def contents(self, state: File) -> dict[str, Any]:
        return {"content": state.content.decode(), "attributes": state.attributes}

    def redaction(self, state: File, events: Sequence[tuple[int, Event]], *, raw: bool) -> Redaction[File]:
        return _Emptied() if raw else Redaction()

    def screened_base(self, state: File, rescreen: Rescreen) -> File:
        return replace(state, dismissed=())
