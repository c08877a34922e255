"""Counting a workspace's calls to the model, and their tokens."""

from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from events.errors import Unavailable
from events.store import model_state
from events.store.database import Database
from workers.language_model.chat import Spent, Watcher


@dataclass(frozen=True)
class Bill(Watcher):
    db: Database
    workspace: UUID

    async def spent(self, spent: Spent) -> None:
        with suppress(Unavailable):  # the reply is worth more than its count
            async with self.db.connection() as conn:
                await model_state.count_call(conn, self.workspace, spent.prompt_tokens, spent.completion_tokens)
