"""What a kind of stream declares about itself. The store, history, review and transfer know it by this alone."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, get_args
from uuid import UUID

from events.domain.access import Caller
from events.domain.decisions import Decision
from events.domain.model import Event, Kind, Stamp, State
from events.domain.portability import Portability
from events.domain.review import Review
from events.domain.upcasting import STATE, Upcasters, check_complete


def by_type(union: Any) -> dict[str, type[Event]]:
    """The members of the union that `evolve` takes, so that no event can be stored which it has no case for."""
    return {event.type: event for event in get_args(union)}


def _unless_withheld(caller: Caller, state: State) -> bool:
    return caller.is_person or not state.withheld


class Ties(NamedTuple):
    """How streams follow others of their aggregate. The store applies it in the transaction that changes those."""

    influence: Callable[[Any], Hashable]  # what followers care about in a state; None if nothing
    follow: Callable[[Any, Mapping[UUID, Any]], list[Event]]
    sought: Callable[[Any, Any], str | None]
    """For a change from one state to another: the name prefix of the subject's streams that may need a new tie."""
    find: Callable[[Mapping[UUID, Any], Mapping[UUID, Any]], list[Decision]]
    """The new ties of those streams, to the changed ones."""


@dataclass(frozen=True, kw_only=True)
class Aggregate:
    """A state and its events, which several kinds may share."""

    state: type[State]
    events: Mapping[str, type[Event]]
    evolve: Callable[[Any, Any, Stamp], Any]
    portability: Portability[Any]
    upcasters: Upcasters = field(default_factory=dict)
    review: Review | None = None  # if people give verdicts on it
    ties: Ties | None = None
    may_know: Callable[[Caller, Any], bool] = _unless_withheld  # of the whole item, wherever each event placed it
    # For a kind that is shared with other subjects: who may also read its past, and the version that the rest get.
    may_trace: Callable[[Caller, Any], bool] | None = None
    served_version: Callable[[Any], int] = lambda state: state.version

    def __post_init__(self) -> None:
        schemas = {type_: event.schema for type_, event in self.events.items()}
        check_complete(self.upcasters, {**schemas, STATE: self.state.schema})


class History(IntEnum):
    """How much the history routes do with a kind. Each level includes those before it."""

    NONE = 0
    EVENTS = 1
    TEXT = 2
    UNDO = 3


@dataclass(frozen=True, kw_only=True)
class KindRules:
    kind: Kind
    aggregate: Aggregate
    history: History
    teaches: Kind | None = None  # the kind of the memories that are learned from it
    raw: bool = False  # it holds the words of what may be withheld, so no key reads its text
    named: bool = False  # its name is one that callers know it by
    partitioned: bool = False  # a multi-tenant key must say in which partition it is
    shared: bool = False  # other subjects may know of it, though only its own reads its versions
    pruned: bool = False  # retention drops its old versions
    keeps_every_version: bool = False  # and serves them, whatever the retention
    purged: bool = False  # it is erased some time after a soft delete
    versions_route: str = ""  # where its text is read, if history does not show it
    check: Callable[[Any], None] | None = None  # holds an imported state to the limits that the routes set
