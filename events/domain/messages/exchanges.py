"""Which message answers which, in a conversation that may span batches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from events.domain.messages.model import LEARNED_ROLES, Message, Messages

BATCHES_AN_EXCHANGE = 12  # how far a reply's message is looked for
LONGEST_RUN = 8  # of a user's messages that one reply answers


class Slot(NamedTuple):
    source: UUID
    number: int  # in its batch
    message: Message | None  # None if it was erased or taken back


def slots_of(source: UUID, batch: Messages) -> list[Slot]:
    return [Slot(source, index, message if batch.live else None) for index, message in enumerate(batch.messages)]


def has_replies(batch: Messages) -> bool:
    """Whether its assistant's turns are replies to a user, and not an agent's own notes."""
    return batch.roles == LEARNED_ROLES["chat"]


def with_answered(slots: Sequence[Slot]) -> Iterator[tuple[Slot, list[Slot]]]:
    """Each of the assistant's messages, with the run of the user's that it answers. A gap counts as the user's."""
    run: list[Slot] = []
    answered = False
    for slot in slots:
        if slot.message is None or slot.message.role == "user":
            run, answered = [*([] if answered else run), slot][-LONGEST_RUN:], False
        elif slot.message.role == "assistant":
            answered = True
            yield slot, run


def is_orphan(answered: Sequence[Slot]) -> bool:
    """Whether the message that a reply answers is gone. An earlier gap in the run may be the last reply's."""
    return bool(answered) and answered[-1].message is None
