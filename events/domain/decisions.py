"""Deciding on several streams at once, where each step must see what the ones before it did."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID

from events.domain.model import MEMFOLD, Event, Stamp, State

S = TypeVar("S", bound=State)


class Decision(NamedTuple):
    """An event for a stream, which it starts if there is none."""

    stream: UUID
    event: Event


class Ledger(Generic[S]):
    """Decisions so far, and the states that they lead to."""

    def __init__(self, states: Mapping[UUID, S], evolve: Callable[[S | None, Any, Stamp], S], now: datetime) -> None:
        self.states = dict(states)
        self.decisions: list[Decision] = []
        self._evolve = evolve
        self._stamp = Stamp(0, now, MEMFOLD.principal)  # no rule looks at these; the append stamps its own

    def add(self, stream: UUID, *events: Event) -> None:
        for event in events:
            self.states[stream] = self._evolve(self.states.get(stream), event, self._stamp)
            self.decisions.append(Decision(stream, event))
