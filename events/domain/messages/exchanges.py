"""Which message answers which, in a conversation that may span batches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from events.domain.messages.model import LEARNED_ROLES, Message, Messages

BATCHES_AN_EXCHANGE = 12  # how far a reply's message is looked for
EVERY = slice(None)
LONGEST_RUN = 8  # of a user's messages that one reply answers


class Slot(NamedTuple):
    source: UUID
    number: int  # in its batch
    message: Message | None  # None if it was erased or taken back
    role: str  # of a gap, the user's unless it is known to be another


def slots_of(source: UUID, batch: Messages, only: slice = EVERY) -> list[Slot]:
    def slot(number: int, message: Message | None) -> Slot:
        role = message.role if message else "assistant" if number in batch.erased_replies else "user"
        return Slot(source, number, message if batch.live else None, role)

    return [slot(number, batch.messages[number]) for number in range(len(batch.messages))[only]]


def has_replies(batch: Messages) -> bool:
    """Whether its assistant's turns are replies to a user, and not an agent's own notes."""
    return batch.roles == LEARNED_ROLES["chat"]


def with_answered(slots: Sequence[Slot]) -> Iterator[tuple[Slot, list[Slot]]]:
    """Each of the assistant's messages, with the run of the user's that it answers."""
    run: list[Slot] = []
    answered = False
    for slot in slots:
        if slot.role == "user":
            run, answered = [*([] if answered else run), slot][-LONGEST_RUN:], False
        elif slot.role == "assistant":
            answered = True
            if slot.message:
                yield slot, run


def is_orphan(answered: Sequence[Slot]) -> bool:
    """Whether a message that a reply answers is gone."""
    return any(slot.message is None for slot in answered)
