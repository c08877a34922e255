"""What a read model's package declares, as `READ_MODEL` in its `declaration.py`."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, ClassVar, Protocol
from uuid import UUID

from events.store.database import Connection, Database
from events.store.head import Head
from events.store.reader import Reader


@dataclass(frozen=True, kw_only=True)
class ReadModel:
    embeds: ClassVar[bool] = False

    name: str  # of its package, and of its live schema
    version: int
    """Raise it when the tables change, or the rows that a stream gives. Workers then rebuild the read model."""
    bridges: Mapping[int, str] = field(default_factory=dict)
    """For each older version, cheap SQL after which the next version's code can read and write its tables."""
    tables: str  # SQL for a schema that has `progress`. It must not name the schema, which gets renamed.
    differing: Callable[[Connection, Reader, UUID, Sequence[Head[Any]]], Awaitable[set[UUID]]]
    """The streams whose live rows are not those of their heads."""
    follows_pruning: bool = False  # whether a prune changes a stream's rows

    def __post_init__(self) -> None:
        if set(self.bridges) != set(range(1, self.version)):
            raise ValueError(f"Version {self.version} of `{self.name}` needs one bridge for each older version.")


@dataclass(frozen=True, kw_only=True)
class Plain(ReadModel):
    """Cheap to write: the project lane does it, and so does any query that cannot wait for a worker."""

    apply: Callable[[Connection, Reader, str, UUID, Sequence[Head[Any]]], Awaitable[None]]
    rows: Callable[[Connection, Reader, Sequence[Head[Any]]], Awaitable[Mapping[str, Sequence[Mapping[str, Any]]]]]
    """By table, all the rows of some heads, for a query that cannot wait for them to be written."""


@dataclass
class Indexed:
    """How it went. A stream in neither `done` nor `failed` needs another go."""

    done: list[Head[Any]] = field(default_factory=list)
    degraded: set[UUID] = field(default_factory=set)  # done on keywords alone, for want of a model
    failed: dict[UUID, str] = field(default_factory=dict)  # indexed, but a passage could not be embedded


class Index(Protocol):
    async def __call__(
        self, db: Database, schema: str, workspace: UUID, heads: Collection[Head[Any]], *, seconds: float
    ) -> Indexed: ...


@dataclass(frozen=True, kw_only=True)
class Embedded(ReadModel):
    """It holds vectors: only a stream's last lane writes it, embedding outside any transaction."""

    embeds: ClassVar[bool] = True

    apply: Index


def sql_file(package: str, name: str = "schema") -> str:
    return files(package).joinpath(f"{name}.sql").read_text(encoding="utf-8")
