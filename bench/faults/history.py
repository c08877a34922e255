"""What the clients did and saw, and what the log holds: all that the checker is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

State = Mapping[str, Any]  # of one stream, in the run's own terms: `live`, `version`, `text` and `path`
ABSENT: State = {"live": False, "version": 0, "text": "", "path": None}


class Outcome(StrEnum):
    ACKNOWLEDGED = "acknowledged"
    REFUSED = "refused"
    UNKNOWN = "unknown"


class Rule(StrEnum):
    LOST = "an acknowledged write is missing"
    REFUSED = "a refused write is there"
    DOUBLED = "a write is there more than once"
    STRAY = "the log holds a write that nobody sent"
    MISAPPLIED = "a write landed in part, against its precondition or not as acknowledged"
    GAP = "versions or feed positions have a gap"
    STALE = "a read went back in time"
    WRONG = "a read gave what was never written"
    UNERASED = "an erased item is there"
    CANARY = "erased words are in a table or a reply"
    TASK = "a task did not succeed"
    SLOW = "a killed worker's task waited over 30 s"
    VERIFY = "`memfold verify` is not clean"
    CRASH = "a process crashed or gave an unexpected error"


class Violation(NamedTuple):
    rule: Rule
    detail: str


@dataclass(slots=True, kw_only=True, eq=False)
class Write:
    """One request, with its repeats under the same idempotency key."""

    action: str
    principal: str  # no other write to the item has it, and the log's envelopes keep it through pruning
    effect: Callable[[State], State]  # the fields that it changes
    requires: State = field(default_factory=dict)
    part: str = ""  # names the stream, in an item that has several
    streams: int = 1  # how many it must change together
    erases: bool = False
    outcome: Outcome = Outcome.UNKNOWN
    attempts: int = 0
    outlived_key: bool = False  # its repeats went on for so long that pruning may have taken the key
    replayed: bool = False
    sent: float = 0
    ended: float = 0
    task: str | None = None
    version: int | None = None


class Read(NamedTuple):
    view: str
    part: str
    saw: State  # the fields that this view shows
    sent: float
    ended: float
    final: bool = False  # made after the last write, so it must see them all


@dataclass(frozen=True)
class Not:
    """What a read saw of a field, when it only rules one value out."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return bool(other != self.value)


@dataclass
class History:
    """Of one item, which is all that its subject owns."""

    name: str
    initial: State = field(default_factory=lambda: ABSENT)
    writes: list[Write] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)


class Envelope(NamedTuple):
    stream: str
    seq: int
    version: int
    task: str
    principal: str
    item: str | None  # None for an event that a worker wrote
