"""A stream folded up to some event, and the cache of recent folds."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar
from uuid import UUID

from cachetools import LRUCache, TTLCache

from events.domain.model import Address, ById, Kind, Place, State
from events.store.crypto import StreamKey

S = TypeVar("S", bound=State, covariant=True)
T = TypeVar("T")

CACHE_BYTES = 96 * 2**20
CACHE_SECONDS = 290  # with the time between sweeps, how long erased text can linger in another process's memory
HEAD_OVERHEAD_BYTES = 4096
DERIVED_BYTES = 4096  # of a memory's head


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
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def derived(self, name: Hashable, make: Callable[[], T]) -> T:
        """What follows from this head alone. It is kept for a memory, which recall serves by the dozen."""
        if self.kind is not Kind.MEMORY:
            return make()
        if name not in self._derived:
            self._derived[name] = make()
        value: T = self._derived[name]
        return value

    @property
    def address(self) -> ById:
        return ById(self.workspace, self.kind, self.stream)

    def is_at(self, address: Address) -> bool:
        if isinstance(address, ById):
            return address == self.address
        return self.kind == address.kind and self.state.place == address.place and self.state.holds_name(self.kind)


def states_of(heads: Mapping[UUID, Head[S]]) -> dict[UUID, S]:
    return {stream: head.state for stream, head in heads.items()}


def fold_cost(payload: bytes) -> int:
    """What an event adds to the cost of a fold: its bytes, and a flat share for opening it."""
    return len(payload) + 2048


class HeadCache:
    """Never trusted alone: whoever takes a head from here checks it against the `streams` row."""

    # Keys are made of built-in types: ids and places hash in Python, several times a look-up.

    def __init__(self, size: int = CACHE_BYTES) -> None:
        self._heads: TTLCache[tuple[int, int], Head[Any]] = TTLCache(size, CACHE_SECONDS, getsizeof=_weight)
        self._names: LRUCache[Hashable, UUID] = LRUCache(size // HEAD_OVERHEAD_BYTES)
        self.on_drop: list[Callable[[UUID], None]] = []  # told the workspace, so that other copies of the text go too

    def get(self, workspace: UUID, stream: UUID) -> Head[Any] | None:
        try:
            return self._heads[workspace.int, stream.int]
        except KeyError:
            return None

    def find(self, address: Address) -> Head[Any] | None:
        stream = address.stream if isinstance(address, ById) else self._names.get(_name_key(*address))
        head = self.get(address.workspace, stream) if stream else None
        return head if head and head.is_at(address) else None

    def put(self, head: Head[Any]) -> None:
        if head.state.weight > self._heads.maxsize // 4:
            return
        self._heads[head.workspace.int, head.stream.int] = head
        if head.state.holds_name(head.kind):
            self._names[_name_key(head.workspace, head.kind, head.state.place)] = head.stream

    def drop(self, workspace: UUID, stream: UUID) -> None:
        self._heads.pop((workspace.int, stream.int), None)
        for tell in self.on_drop:
            tell(workspace)

    def expire(self) -> None:
        """Otherwise what has timed out stays until the next `put`."""
        self._heads.expire()


def _weight(head: Head[Any]) -> int:
    weight: int = head.state.weight
    return weight + HEAD_OVERHEAD_BYTES + DERIVED_BYTES * (head.kind is Kind.MEMORY)


def _name_key(workspace: UUID, kind: Kind, place: Place) -> Hashable:
    return workspace.int, kind, place.partition, place.subject, place.name
