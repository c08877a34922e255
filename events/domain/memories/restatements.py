"""Which memories an assistant's reply says again."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from events.domain.memories.model import Memory
from events.text.restating import Claim, Reply


class Restatements:
    """Looks for some memories in any number of replies."""

    def __init__(self, memories: Mapping[UUID, Memory]) -> None:
        self._first_said: dict[UUID, datetime] = {}
        self._by_word: dict[str, list[tuple[UUID, Claim]]] = defaultdict(list)
        for stream, memory in memories.items():
            self.add(stream, memory)

    def add(self, stream: UUID, memory: Memory) -> None:
        if stream in self._first_said:
            return
        self._first_said[stream] = min((support.said_at for support in memory.supports), default=memory.said_at)
        for claim in memory.claims:
            for word in claim.telling_words:
                self._by_word[word].append((stream, claim))

    def in_reply(self, text: str, said_at: datetime) -> list[UUID]:
        """Only those that were said before it."""
        if not any(first <= said_at for first in self._first_said.values()):
            return []
        reply = Reply(text)
        near = {one for word in reply.words & self._by_word.keys() for one in self._by_word[word]}
        return sorted(
            {stream for stream, claim in near if self._first_said[stream] <= said_at and reply.restates(claim)}
        )
