"""What export and import ask of each aggregate: what to tell of it, what to keep from a key, what to screen."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

from events.domain.model import Event, State
from events.domain.review import Trust

S = TypeVar("S", bound=State)

LEFT_OUT = "[withheld]"
NO_TRUST = Trust(flag="its text was left out of an export")


class Rescreen(Protocol):
    def __call__(self, version: int, claimed: Trust, texts: Sequence[str], before: Trust | None = None) -> Trust:
        """The trust in a version that a key imports, whatever the file claims."""


@dataclass(frozen=True)
class Redaction(Generic[S]):
    """What a key's export leaves out of one item: all that no other route would hand that key. This one, nothing.

    `known` are those of the items that it mentions which the key may know of.
    """

    last: int | None = None  # the newest version that is exported

    def drops(self, event: Event | None, version: int) -> bool:
        return False

    def event(self, event: Event, version: int, known: Collection[UUID]) -> Event:
        return event

    def state(self, state: S, known: Collection[UUID]) -> S:
        return state


class Portability(ABC, Generic[S]):
    @abstractmethod
    def contents(self, state: S) -> dict[str, Any]:
        """The item as it stands, for whoever reads the file."""

    @abstractmethod
    def redaction(self, state: S, events: Sequence[tuple[int, Event]], *, raw: bool) -> Redaction[S]:
        """A kind that keeps every version is also given its events, each with the version it left."""

    def mentioned(self, value: Event | S) -> tuple[UUID, ...]:
        """The other items that it names."""
        return ()

    def screened_event(self, event: Event, before: S | None, rescreen: Rescreen) -> Event:
        return event

    def screened_base(self, state: S, rescreen: Rescreen) -> S:
        return state


def among(streams: tuple[UUID, ...], known: Collection[UUID]) -> tuple[UUID, ...]:
    return tuple(stream for stream in streams if stream in known)
