"""What the read side must be told about a kind of stream. The read models know it by this alone."""

from abc import ABC, abstractmethod
from datetime import datetime
from enum import IntEnum
from typing import Any, Generic, NamedTuple, TypeVar

from events.domain.access import Caller
from events.domain.model import Kind, State
from events.domain.review import Trust
from events.store import conditions
from events.store.conditions import Condition
from events.store.head import Head

S = TypeVar("S", bound=State)


class Layer(IntEnum):
    """Where an entry stands when a language model distils messages."""

    PLAIN = 0
    FACT = 1  # that a language model distilled
    BEHIND = 2  # the words that it was given


class Citation(NamedTuple):
    """What a prompt is told of a passage."""

    source: str
    at: datetime
    trust: Trust | None = None  # if people give verdicts on it


class View(ABC, Generic[S]):
    """Of the kinds that share a state, and so a table of `current`. SQL here is on that table, as `t`."""

    kinds: tuple[Kind, ...]
    table: str
    kind_sql = "t.kind"
    stored_bytes_sql = "t.size"  # it may read the table {versions}
    background_sql = "false"  # whether a row is left out of lists and counts, unless it is asked for
    words_sql = "NULL"  # what a person may look for it by, if the table has that
    browsed = True  # whether a person finds them among a subject's items
    searched: tuple[Kind, ...] = ()  # those of its kinds that the search index holds

    @abstractmethod
    def row(self, head: Head[S]) -> dict[str, Any]:
        """Its columns, besides those that every stream has."""

    def facets(self, head: Head[S]) -> dict[str, Any]:
        """What filters can match it by."""
        return {}

    def is_findable(self, state: S) -> bool:
        """Whether the search index holds it, unless it is withheld."""
        return state.live

    def entry(self, head: Head[S]) -> dict[str, Any] | None:
        """Of a searched kind: the fields of its `Entry`, besides those that every stream has."""
        return None

    def citation(self, head: Head[S], start: int) -> Citation:
        """Of the passage that starts at that byte of its entry."""
        return Citation(head.kind.value.replace("_", " "), head.state.updated_at)

    def searched_subjects(self, caller: Caller, subject: str | None) -> list[str] | None:
        """Under which subjects the index has what a caller may find, of one subject or of any. None is all."""
        return caller.readable_subjects([subject] if subject else None)

    def listed(self, caller: Caller, subject: str | None) -> Condition:
        """Which rows a caller may know of, of one subject or of any."""
        condition, parameters = conditions.readable(caller, "t")
        return condition + (" AND subject = %(subject)s" if subject else ""), {**parameters, "subject": subject}


class ReviewedView(View[S]):
    """Of kinds that people give verdicts on. The table has `withheld`, and the newest version's `verification`."""

    pending_sql = "false"
    hidden_sql = "false"

    @abstractmethod
    def trust(self, state: S) -> Trust:
        """In the newest version, which is the one under review."""

    def is_pending(self, state: S) -> bool:
        """Whether an older version is served while the newest waits. `pending_sql` says the same."""
        return False

    def is_hidden(self, state: S) -> bool:
        """Whether it is withheld for another item's sake, whatever its own verdict. `hidden_sql` says so too."""
        return False
