"""The body of `POST /v1/memories`, with messages in the shapes that frameworks hold them in."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from api.fields import Content, Identifier, Storable, Text
from api.path_files.errors import NotSupported
from api.path_files.scope import Body, Labels
from events.commands.source_additions import Addition
from events.domain.messages.model import Message
from events.errors import Invalid

MAX_MESSAGES = 10_000
ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}
DROPPED_ROLES = ("system", "developer")
TEXT_BLOCKS = (None, "text", "input_text", "output_text")


def _moment(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        raise ValueError("it must be an ISO 8601 date or time") from None


def _blocks(value: Any) -> Any:
    """Text that stands alone, as the block that it is short for."""
    blocks = [value] if isinstance(value, str) else value
    return [{"text": b} if isinstance(b, str) else b for b in blocks] if isinstance(blocks, list) else blocks


class Block(BaseModel):
    type: str | None = None
    text: Text | None = None
    thought: bool | None = None


Blocks = Annotated[
    Annotated[list[Block], Field(fail_fast=True)] | None,
    BeforeValidator(_blocks, json_schema_input_type=str | list[str | Block] | None),
]
Name = Annotated[str, Field(max_length=128), Storable]


class Turn(BaseModel):
    model_config = ConfigDict(strict=True, extra="ignore")

    role: Name | None = Field(None, description="Only an item without text, such as a tool call, may lack one.")
    name: Name | None = None
    content: Blocks = None
    parts: Blocks = None

    @property
    def text(self) -> str:
        blocks = self.content or self.parts or ()
        return "\n\n".join(b.text for b in blocks if b.text and b.type in TEXT_BLOCKS and not b.thought)


class AddBody(Body):
    text: Content | None = None
    messages: Annotated[list[Turn], Field(max_length=MAX_MESSAGES, fail_fast=True)] | None = None
    url: str | None = Field(None, description="Refused: memfold fetches nothing.")
    title: Annotated[str, Field(max_length=512), Storable] | None = None
    said_at: Annotated[datetime, BeforeValidator(_moment)] | None = Field(None, description="With no zone, UTC.")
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
            role, text = (turn.role or "").lower(), turn.text
            if role in DROPPED_ROLES or not text.strip():
                continue
            if not role:
                raise Invalid(f"messages.{index}.role: a message with text needs one.")
            messages.append(Message(role=ROLES.get(role, role), content=text, speaker=turn.name or ""))
        return tuple(messages)
