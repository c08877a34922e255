"""Who is calling, and what they may see and change. Every API asks here."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal, NamedTuple
from uuid import UUID

from events.domain.model import DEFAULT_PARTITION, OWNER, Actor, Place, agent, user
from events.errors import AllowanceUsed, Forbidden, Invalid, PartitionRequired


class Verb(StrEnum):
    READ = "read"
    WRITE = "write"
    DELETE = "delete"
    ADMIN = "admin"


DEFAULT_VERBS = frozenset({Verb.READ, Verb.WRITE, Verb.DELETE})


class Role(StrEnum):
    """What a person may do in their workspaces. Each can do all that the one before can."""

    VIEWER = "viewer"  # reads what a read-only key does
    REVIEWER = "reviewer"  # also sees what is withheld, gives verdicts, edits and undoes
    OWNER = "owner"  # also manages people, keys and policy, and exports, imports and erases

    @property
    def verbs(self) -> frozenset[Verb]:
        return {Role.VIEWER: frozenset({Verb.READ}), Role.REVIEWER: DEFAULT_VERBS, Role.OWNER: frozenset(Verb)}[self]


Use = Literal["writes", "retrievals"]
Period = Literal["minute", "hour", "day", "month"]


class Allowance(NamedTuple):
    """How many requests of one use a workspace's keys may make in each period."""

    workspace: UUID
    use: Use
    limit: int
    period: Period


@dataclass(frozen=True, kw_only=True)
class Caller:
    """A key or a person."""

    account: UUID
    workspaces: tuple[UUID, ...]  # all of the account's for a master key, and for a person who names none
    actor: Actor
    key_name: str = ""
    verbs: frozenset[Verb] = frozenset(Verb)
    is_master: bool = False
    is_person: bool = False  # one who reviews: signed in and no viewer, or at the server's own command line
    role: Role | None = None  # of whoever is signed in
    member_of: frozenset[UUID] | None = None  # a person's workspaces, unless they have all that the account has or gets
    subject: str | None = None  # the one it is bound to
    reads_workspace: bool = False  # though bound
    partition: str | None = None  # the one it is limited to
    multi_tenant: bool = False
    may_be_audited: bool = True  # false where the access audit is known to be off, which saves each read a query
    allowances: tuple[Allowance, ...] = ()  # none binds a person
    over_allowance: AllowanceUsed | None = None  # then it may only repeat a write under its idempotency key

    @property
    def workspace(self) -> UUID:
        if self.is_master:
            raise Forbidden("A master key spans the whole account. Use a workspace key for this.")
        if len(self.workspaces) != 1:
            raise Invalid("X-Workspace-Id: name one of the account's workspaces.")
        return self.workspaces[0]

    @property
    def sole_readable_subject(self) -> str | None:
        return None if self.reads_workspace else self.subject

    def acting_as(self, principal: str) -> "Caller":
        if principal.startswith(("key:", "person:")) and principal != self.actor.principal:
            raise Invalid("acting_principal: `key:` and `person:` are memfold's own names for who signed a request.")
        return replace(self, actor=Actor(principal, self.actor.key_id))

    def within(self, partition: str | None) -> "Caller":
        """Held to the partition that a request names, as if its key were limited to it."""
        if partition is None:
            return self
        if self.partition not in (None, partition):
            raise Forbidden("partition: this key is limited to another.")
        return replace(self, partition=partition, multi_tenant=False)

    @property
    def is_owner(self) -> bool:
        return self.is_person and self.role in (None, Role.OWNER)

    def require(self, verb: Verb) -> None:
        if verb not in self.verbs:
            raise self._beyond_role() if self.role else Forbidden(f"This key lacks the {verb} verb.")

    def require_person(self) -> None:
        if not self.is_person:
            raise self._beyond_role() if self.role else Forbidden("Only a signed-in person can do this. No key can.")

    def require_owner(self) -> None:
        self.require_person()
        self.require_key_or_owner()

    def require_key_or_owner(self) -> None:
        """For what takes data out or destroys it. A key is held to its verbs instead."""
        if self.role not in (None, Role.OWNER):
            raise self._beyond_role()

    def _beyond_role(self) -> Forbidden:
        return Forbidden(f"A {self.role} cannot do this. Ask one of the account's owners.")

    def require_write(self, verb: Verb = Verb.WRITE, place: Place | None = None) -> None:
        """Refuse a change. With a place, the refusal does not depend on whether anything is there."""
        if self.is_master:
            raise Forbidden("A master key does not write. Use a workspace key.")
        self.require(verb)
        if place and not self.may_change(place):
            raise Forbidden("This key writes only under its own subject and partition.")

    def require_delete(self, place: Place | None = None, *, hard: bool) -> None:
        self.require_write(Verb.DELETE, place)
        if hard:
            self.require_key_or_owner()

    def may_read(self, place: Place) -> bool:
        return self.sole_readable_subject in (None, place.subject) and self.partition in (
            None,
            place.partition,
        )

    def readable_subjects(self, wanted: list[str] | None) -> list[str] | None:
        """Those of the wanted subjects that it may read. None stands for all."""
        own = self.sole_readable_subject
        return wanted if own is None else [own] if wanted is None or own in wanted else []

    def may_change(self, place: Place) -> bool:
        return (
            not self.is_master and self.subject in (None, place.subject) and self.partition in (None, place.partition)
        )

    def subject_named(self, entity: str | None) -> str:
        """The subject that an `entity_id` or a space stands for. With none named, the caller's own."""
        if entity is None:
            return self.subject or OWNER
        return agent(entity) if self.subject == agent(entity) else user(entity)

    def subjects_named(self, entity: str | None) -> list[str]:
        """The subjects that a read of `entity` covers, likeliest first: an agent may go by that id too."""
        others = [] if entity is None else [user(entity), agent(entity)]
        return list(dict.fromkeys([self.subject_named(entity), *others]))

    @property
    def own_partition(self) -> str:
        """Where it writes on routes that take no partition."""
        return self.partition or DEFAULT_PARTITION

    def check_partition(self, named: str | None) -> None:
        if named is None and self.multi_tenant:
            raise PartitionRequired("This key is multi-tenant: name a partition.", missing="partition")
