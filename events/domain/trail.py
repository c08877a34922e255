"""A stream's events from some point on, of which an undo takes back some and keeps the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from events.domain.expiry import ExpirySet, is_due
from events.domain.model import Event, Stamp, State

S = TypeVar("S", bound=State)
T = TypeVar("T")

Reason = Literal["edited", "pruned", "name_taken", "retired", "too_large", "out_of_reach"]


class Left(NamedTuple):
    """Something of the writer's that stays, and why."""

    reason: Reason
    text: str | None = None  # the passage, where it is only part of a text


class Change(NamedTuple):
    event: Event
    stamp: Stamp
    stays: bool


@dataclass(frozen=True)
class Trail(Generic[S]):
    start: S | None  # None if the first change begins the stream
    changes: Sequence[Change]
    now: S
    evolve: Any

    def walk(self) -> Iterator[tuple[Change, S | None, S]]:
        """Each change, with the states before and after it. An expiry is the doing of whoever set its time."""
        state, expiry_stays = self.start, True
        for change in self.changes:
            before, state = state, self.evolve(state, change.event, change.stamp)
            assert state is not None
            if isinstance(change.event, ExpirySet):
                expiry_stays = change.stays
            elif before and is_due(before, change.stamp.at) and state.expires_at is None:
                change = change._replace(stays=change.stays and expiry_stays)
            yield change, before, state

    def states(self) -> Iterator[S]:
        if self.start:
            yield self.start
        yield from (after for _, _, after in self.walk())

    @property
    def is_their_own(self) -> bool:
        """Whether the writer began the stream."""
        return self.start is None and not self.changes[0].stays


def carried(kept: T, before: T, after: T) -> T:
    """A value once a change that stays has been made: the new one if it set one, and otherwise what was kept."""
    return kept if before == after else after
