"""Deleting sources, with what was learned only from them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from events.files.model import Deleted
from events.log.head import Head
from events.log.transaction import Transaction
from events.memories import learning
from events.memories.messages import MessagesDeleted
from events.model import Kind

MAX_A_CALL = 100


@dataclass(frozen=True)
class Removal:
    count: int
    task: UUID
    more: bool = False  # others match too, and are left for the next call


async def soft_delete(tx: Transaction, sources: Collection[Head[Any]]) -> None:
    """Delete locked, live sources."""
    for source in sources:
        tx.add(source, MessagesDeleted() if source.kind is Kind.CONVERSATION else Deleted())
    await learning.retract_all(tx, [source.stream for source in sources])
