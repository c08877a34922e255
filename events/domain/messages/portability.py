"""Messages in an export. A key's has only gaps in their place."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

from events.domain.messages.model import Messages, MessagesAppended, MessagesStored
from events.domain.model import Event
from events.domain.portability import Portability, Redaction
from events.text.screen import instructs


def _unsaid(batch: MessagesStored | Messages) -> dict[str, Any]:
    """What came with the messages, which a key gets only through a screened memory."""
    nameless = {"session": None, "place": replace(batch.place, name="")} if instructs(batch.session or "") else {}
    return {"metadata": {}, "supersedes": (), "marks": (), **nameless}


class _Gaps(Redaction[Messages]):
    def event(self, event: Event, version: int, known: Collection[UUID]) -> Event:
        if isinstance(event, MessagesStored):
            return replace(event, messages=(None,) * len(event.messages), **_unsaid(event))
        if isinstance(event, MessagesAppended):
            return replace(event, messages=(None,) * len(event.messages))
        return event

    def state(self, state: Messages, known: Collection[UUID]) -> Messages:
        return replace(state, messages=(None,) * len(state.messages), **_unsaid(state))


class MessagesPortability(Portability[Messages]):
    def contents(self, state: Messages) -> dict[str, Any]:
        return {"messages": state.messages, "attributes": state.attributes}

    def redaction(self, state: Messages, events: Sequence[tuple[int, Event]], *, raw: bool) -> Redaction[Messages]:
        return _Gaps()
