"""What a workspace has chosen."""

from dataclasses import dataclass
from typing import Annotated
from uuid import UUID

from blake3 import blake3
from pydantic import Field

from events.domain.access import Allowance, Period, Use

Limit = Annotated[int, Field(ge=0, le=2**53)]
MAX_INSTRUCTION_CHARACTERS = 2000
Instructions = Annotated[str, Field(max_length=MAX_INSTRUCTION_CHARACTERS, pattern=r"^[^\x00]*$")]


@dataclass(frozen=True)
class Policy:
    hold_unverified: bool = False  # withhold all that keys write until a person approves it
    audit_access: bool = False  # record who is shown each document and memory file
    remember_assistant: bool = True  # keep the assistant's side of chats, for recall
    extraction_instructions: Instructions = ""  # for the language model, on top of memfold's own
    write_allowance: Limit | None = None  # in each period
    retrieval_allowance: Limit | None = None
    allowance_period: Period = "month"

    @property
    def digest(self) -> str:
        return blake3(repr(self).encode()).hexdigest(8)

    def allowances(self, workspace: UUID) -> list[Allowance]:
        limits: dict[Use, int | None] = {"writes": self.write_allowance, "retrievals": self.retrieval_allowance}
        return [Allowance(workspace, use, n, self.allowance_period) for use, n in limits.items() if n is not None]
