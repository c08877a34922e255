"""A chat message, in the shapes that models' APIs and frameworks hold it in."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from api.fields import Storable, Text

ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
TEXT_BLOCKS = (None, "text", "input_text", "output_text")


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


def text_of(blocks: list[Block] | None) -> str:
    return "\n\n".join(b.text for b in blocks or () if b.text and b.type in TEXT_BLOCKS and not b.thought)


class Turn(BaseModel):
    model_config = ConfigDict(strict=True, extra="ignore")

    role: Name | None = Field(None, description="Only an item without text, such as a tool call, may lack one.")
    name: Name | None = None
    content: Blocks = None
    parts: Blocks = None

    @property
    def usual_role(self) -> str:
        role = (self.role or "").lower()
        return ROLES.get(role, role)

    @property
    def text(self) -> str:
        return text_of(self.content or self.parts)
