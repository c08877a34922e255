"""Deleting sources, with what was learned only from them."""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from events.commands import learning
from events.commands.erasure import deletion_of, erase, erase_all
from events.commands.source import NO_SUCH_SOURCE, Source, Wanted, external_id_of, named_by
from events.commands.space import SOURCE_KINDS, Space
from events.domain.access import Verb
from events.domain.model import Kind
from events.errors import NotFound
from events.store.transaction import Transaction

MAX_A_CALL = 100


@dataclass(frozen=True)
class Removal:
    count: int
    task: UUID
    more: bool = False  # others match too, and are left for the next call


@dataclass(frozen=True)
class Removed:
    stream: UUID
    external_id: str | None
    task: UUID


async def remove(tx: Transaction, sources: Collection[UUID], *, hard: bool = False) -> None:
    """Erase sources, or delete live ones."""
    if hard:
        await erase(tx, sources)
        return
    for source in (await tx.lock_all(sources)).values():
        tx.add(source, deletion_of(source))
    await learning.retract_all(tx, sources)


async def delete(space: Space, which: UUID | str, *, hard: bool = False) -> Removed:
    """Delete a source by its id or external id. `hard` erases it, and any deleted one that had that external id."""
    space.require(Verb.DELETE)
    if isinstance(which, UUID):
        selection = space.streams(deleted_too=hard, streams=[which])
    else:
        kinds, name = named_by(which)
        selection = space.streams(kinds, deleted_too=hard, name=name)

    async def work(tx: Transaction) -> Removed:
        found = await tx.lock_rows(selection)
        if not found:
            raise NotFound(NO_SUCH_SOURCE)
        last = max(found, key=lambda row: row.at)
        await remove(tx, [row.stream for row in found], hard=hard)
        task = await tx.finished_task(last.kind, space.place())
        return Removed(last.stream, external_id_of(last.kind, last.place.name), task)

    return await space.transact(work)


async def delete_labelled(space: Space, candidates: Collection[UUID], wanted: Wanted, *, hard: bool) -> Removal:
    """Delete those of the candidates that still carry the labels."""
    space.require(Verb.DELETE)

    async def work(tx: Transaction) -> Removal:
        locked = await tx.lock_rows(space.streams(deleted_too=hard, streams=candidates))
        heads = await tx.lock_all([row.stream for row in locked])
        doomed = [stream for stream, head in heads.items() if Source.of(head).carries(wanted)]
        await remove(tx, doomed, hard=hard)
        return Removal(len(doomed), await tx.finished_task(Kind.NOTE, space.place()))

    return await space.transact(work)


async def erase_space(space: Space) -> Removal:
    """Erase a space's sources and facts, deleted ones too. What the other APIs hold for its subject stays."""
    space.require(Verb.DELETE)
    live = (await space.log.count(space.streams())).total()
    await erase_all(space.log, space.caller.actor, space.streams([*SOURCE_KINDS, Kind.FACT], deleted_too=True))
    return Removal(live, await space.transact(lambda tx: tx.finished_task(Kind.NOTE, space.place())))
