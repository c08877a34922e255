"""How a caller says which subject or item it means, and which streams those can be."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from events.domain.access import Caller
from events.domain.model import Kind, Place
from events.domain.registry import RESTORABLE_KINDS, RULES
from events.store import conditions

NO_SUCH_ITEM = "There is no such item."


@dataclass(frozen=True)
class Scope:
    """A subject's items in one partition, or in all. What is left out is the caller's own."""

    subject: str | None = None
    partition: str | None = None
    all_partitions: bool = False
    kinds: tuple[Kind, ...] = RESTORABLE_KINDS
    all_subjects: bool = False
    unless_prefix: str | None = None  # of the names that `streams` leaves out

    def place(self, caller: Caller) -> Place:
        if not self.all_partitions and any(RULES[kind].partitioned for kind in self.kinds):
            caller.check_partition(self.partition)
        subject = caller.subject_named(None) if self.subject is None else self.subject
        return Place(self.partition or caller.own_partition, subject)

    def condition(self, caller: Caller, table: str) -> tuple[str, dict[str, Any]]:
        """Whether a row of `streams` or `events` is in the scope, and the caller may read it."""
        readable, parameters = conditions.readable(caller, table)
        place = self.place(caller)
        condition = readable if self.all_subjects else f"{readable} AND {table}.subject = %(subject)s"
        if not self.all_partitions:
            condition += f" AND {table}.partition = %(partition)s"
        kinds = [kind.value for kind in self.kinds]
        return condition, {**parameters, "subject": place.subject, "partition": place.partition, "kinds": kinds}

    def streams(self, caller: Caller) -> tuple[str, dict[str, Any]]:
        """A query for the `streams` rows that are in the scope, or were until they moved out of it."""
        here, parameters = self.condition(caller, "s")
        then, _ = self.condition(caller, "e")
        # Each of the first two branches has a partial index of its own.
        query = f"""SELECT * FROM (
            SELECT s.* FROM streams s WHERE {here} AND holds_name
            UNION ALL SELECT s.* FROM streams s WHERE {here} AND NOT holds_name
            UNION ALL SELECT s.* FROM (
                SELECT DISTINCT m.workspace, m.stream FROM events m, LATERAL (
                    SELECT * FROM events WHERE (workspace, stream, seq) = (m.workspace, m.stream, m.seq - 1) OFFSET 0) e
                WHERE m.type = 'moved' AND m.workspace = ANY(%(workspaces)s) AND {then}
            ) m, LATERAL (SELECT * FROM streams WHERE (workspace, stream) = (m.workspace, m.stream) OFFSET 0) s
            WHERE NOT ({here})
        ) s WHERE kind = ANY(%(kinds)s) AND (NOT withheld OR %(sees_withheld)s)
            AND (kind <> '{Kind.MEMORY}' OR starts_with(name, %(unless_prefix)s) IS NOT TRUE)"""
        return query, {**parameters, "sees_withheld": caller.is_person, "unless_prefix": self.unless_prefix}


@dataclass(frozen=True)
class ByName:
    """A memory file by its name, or a path file by its path."""

    kind: Kind
    name: str
    subject: str | None = None
    partition: str | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.subject, self.partition, kinds=(self.kind,))


def one_stream(workspace: UUID, stream: UUID) -> tuple[str, dict[str, Any]]:
    """What `Scope.streams` gives, for one item."""
    query = "SELECT * FROM streams WHERE (workspace, stream) = (%(workspace)s, %(id)s)"
    return query, {"workspace": workspace, "id": stream}


ItemName = UUID | int | ByName  # an integer is a fact's id in the path-files API
