"""A space: one subject's path files, notes, conversations and facts, within a caller's rights."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.model import Kind, Named, Place
from events.domain.registry import kinds_that
from events.errors import Forbidden, InvalidSpace
from events.store.log import Log
from events.store.streams import Selection
from events.store.transaction import Transaction

T = TypeVar("T")

NAME = re.compile(r"[A-Za-z0-9._-]{1,128}")
SOURCE_KINDS = kinds_that(lambda rules: rules.teaches is Kind.FACT)


@dataclass(frozen=True)
class Space:
    log: Log
    caller: Caller
    subject: str
    partition: str

    @classmethod
    def named(cls, log: Log, caller: Caller, name: str | None) -> Self:
        """With no name, the caller's own."""
        if name is not None and not NAME.fullmatch(name):
            raise InvalidSpace("space: a name is 1-128 ASCII letters, digits, '.', '-' and '_'.")
        return cls(log, caller, caller.subject_named(name), caller.own_partition)

    @property
    def workspace(self) -> UUID:
        return self.caller.workspace

    def place(self, name: str = "") -> Place:
        return Place(self.partition, self.subject, name)

    def address(self, kind: Kind, name: str) -> Named:
        return Named(self.workspace, kind, self.place(name))

    def require(self, verb: Verb) -> None:
        if verb is not Verb.READ:
            self.caller.require_write(verb, self.place())
            return
        self.caller.require(verb)
        if not self.caller.may_read(self.place()):
            raise Forbidden("This key reads only its own space.")

    def condition(self, table: str) -> str:
        """Picks the space's rows from a table with workspace, partition and subject columns, given `parameters`."""
        return " AND ".join(f"{table}.{column} = %({column})s" for column in self.parameters())

    def parameters(self, **others: Any) -> dict[str, Any]:
        return {"workspace": self.workspace, "partition": self.partition, "subject": self.subject, **others}

    def streams(self, kinds: Sequence[Kind] = SOURCE_KINDS, *, deleted_too: bool = False, **more: Any) -> Selection:
        if not deleted_too:  # a path file holds its name for just as long as it lives
            more |= {"holds_name": True} if list(kinds) == [Kind.PATH_FILE] else {"live": True}
        return Selection(workspace=self.workspace, partition=self.partition, subject=self.subject, kinds=kinds, **more)

    async def take_turn(self, tx: Transaction, name: str) -> None:
        await tx.take_turn(f"space {self.workspace} {self.place(name)}")

    async def transact(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        return await self.log.transact(self.workspace, self.caller.actor, work)
