"""The body of `POST /v1/memories`."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from api.fields import Content, Identifier, Storable
from api.messages import Turn
from api.path_files.errors import NotSupported
from api.path_files.scope import Body, Labels
from events.commands.source_additions import Addition
from events.domain.messages.model import Message
from events.errors import Invalid

MAX_MESSAGES = 10_000


def _moment(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(value)
        aware = moment.replace(tzinfo=moment.tzinfo or UTC)
        return aware.astimezone(UTC).astimezone(aware.tzinfo)  # which refuses a time that has none in UTC
    except (TypeError, ValueError, OverflowError):
        raise ValueError("it must be an ISO 8601 date or time") from None


Moment = Annotated[datetime, BeforeValidator(_moment)]


class AddBody(Body):
    text: Content | None = None
    messages: Annotated[list[Turn], Field(max_length=MAX_MESSAGES, fail_fast=True)] | None = None
    url: str | None = Field(None, description="Refused: memfold fetches nothing.")
    title: Annotated[str, Field(max_length=512), Storable] | None = None
    said_at: Moment | None = Field(None, description="With no zone, UTC.")
    external_id: Identifier | None = Field(None, description="Sent again, it updates that source.")
    session: Identifier | None = Field(None, description="Append the messages to the source with this external id.")
    labels: Labels | None = None

    def addition(self) -> Addition:
        if self.url is not None:
            raise NotSupported("url: not supported, as memfold fetches nothing. Send the page's text as `text`.")
        if (self.text is None) == (self.messages is None):
            raise Invalid("Send either text or messages.")
        return Addition(
            content=self._messages() if self.text is None else self.text,
            external_id=self.external_id,
            session=self.session,
            title=self.title,
            labels=self.labels,
            said_at=self.said_at,
        )

    def _messages(self) -> tuple[Message, ...]:
        messages = []
        for index, turn in enumerate(self.messages or ()):
            role, text = turn.usual_role, turn.text
            if role == "system" or not text.strip():
                continue
            if not role:
                raise Invalid(f"messages.{index}.role: a message with text needs one.")
            messages.append(Message(role=role, content=text, speaker=turn.name or ""))
        return tuple(messages)
