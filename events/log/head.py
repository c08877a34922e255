"""A stream folded up to some event, and the cache of recent folds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar
from uuid import UUID

from cachetools import LRUCache, TTLCache

from events.log.crypto import StreamKey
from events.model import Address, ById, Kind, Named, State

S = TypeVar("S", bound=State, covariant=True)

CACHE_BYTES = 96 * 2**20
CACHE_SECONDS = 300  # also how long erased text can linger in another process's memory
HEAD_OVERHEAD_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Head(Generic[S]):
    workspace: UUID
    stream: UUID
    kind: Kind
    key: StreamKey
    state: S
    seq: int
    hash: bytes
    at: datetime
    task: UUID
    base_seq: int = 0
    base_version: int = 0
    fold_cost: int = 0  # of the events since the last snapshot

    @property
    def address(self) -> ById:
        return ById(self.workspace, self.kind, self.stream)

    def is_at(self, address: Address) -> bool:
        if isinstance(address, ById):
            return address == self.address
        return self.kind == address.kind and self.state.place == address.place and self.state.holds_name(self.kind)


def fold_cost(payload: bytes) -> int:
    """What an event adds to the cost of a fold: its bytes, and a flat share for opening it."""
    return len(payload) + 2048


class HeadCache:
    """Never trusted alone: whoever takes a head from here checks it against the `streams` row."""

    def __init__(self) -> None:
        self._heads: TTLCache[tuple[UUID, UUID], Head[Any]] = TTLCache(
            CACHE_BYTES, CACHE_SECONDS, getsizeof=lambda head: head.state.weight + HEAD_OVERHEAD_BYTES
        )
        self._names: LRUCache[Named, UUID] = LRUCache(CACHE_BYTES // HEAD_OVERHEAD_BYTES)

    def get(self, workspace: UUID, stream: UUID) -> Head[Any] | None:
        return self._heads.get((workspace, stream))

    def find(self, address: Address) -> Head[Any] | None:
        stream = address.stream if isinstance(address, ById) else self._names.get(address)
        head = self.get(address.workspace, stream) if stream else None
        return head if head and head.is_at(address) else None

    def put(self, head: Head[Any]) -> None:
        if head.state.weight > CACHE_BYTES // 4:
            return
        self._heads[head.workspace, head.stream] = head
        if head.state.holds_name(head.kind):
            self._names[Named(head.workspace, head.kind, head.state.place)] = head.stream

    def drop(self, workspace: UUID, stream: UUID) -> None:
        self._heads.pop((workspace, stream), None)
