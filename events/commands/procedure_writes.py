"""Creating, revising and retiring a procedure, within a caller's rights."""

import asyncio
from dataclasses import replace
from uuid import UUID

from events.commands.procedure_reads import as_served, readable
from events.commands.scrutiny import scrutiny_of
from events.domain.access import Caller, Verb
from events.domain.model import Kind, Place
from events.domain.procedures.model import (
    Edition,
    Procedure,
    Visibility,
)
from events.domain.procedures.rules import (
    BLANK,
    NO_SUCH_PROCEDURE,
    Create,
    Edit,
    Revise,
    decide,
    decide_reinstatement,
    decide_retirement,
    may_see,
)
from events.errors import Invalid, NotFound
from events.store import rejections, tasks
from events.store.head import Head
from events.store.log import Log
from events.store.transaction import Transaction


async def create(log: Log, caller: Caller, edit: Edit, visibility: Visibility = "private") -> Head[Procedure]:
    """It belongs to the caller's subject. The head's `task` is the write's."""
    caller.require_write()
    command = Create(Place(caller.own_partition, caller.subject_named(None)), edit, visibility)
    wording = command.wording(None)
    await _check_includes(log, caller, caller.workspace, edit)

    async def work(tx: Transaction) -> Head[Procedure]:
        scrutiny = await scrutiny_of(tx, Kind.PROCEDURE, command.owner, [wording.content])
        return tx.add(Kind.PROCEDURE, *await asyncio.to_thread(decide, None, command, scrutiny))

    return await log.transact(caller.workspace, caller.actor, work)


async def update(
    log: Log,
    caller: Caller,
    stream: UUID,
    edit: Edit,
    *,
    visibility: Visibility | None = None,
    expected_version: int | None = None,
) -> Head[Procedure]:
    seen = await _changeable(log, caller, stream)
    command = Revise(edit, visibility, expected_version)
    command.check(stream)
    await _check_includes(log, caller, seen.workspace, edit)

    async def work(tx: Transaction) -> Head[Procedure]:
        head = await _lock(tx, seen)
        scrutiny = await scrutiny_of(tx, head.kind, head.state.place, [command.wording(head.state).content])
        return tx.add(head, *await asyncio.to_thread(decide, head.state, command, scrutiny))

    return await log.transact(seen.workspace, caller.actor, work)


async def reinstate(log: Log, caller: Caller, stream: UUID, version: int, *, expected_version: int) -> Head[Procedure]:
    caller.require_person()
    seen = await _changeable(log, caller, stream)
    wording = replace((await log.version(seen, version)).state.newest.wording, reason=f"Version {version} again.")

    async def work(tx: Transaction) -> Head[Procedure]:
        head = await _lock(tx, seen)
        events = decide_reinstatement(head.state, wording, expected_version)
        await rejections.note(tx.conn, head, wording.content, "approved")
        return tx.add(head, *events)

    return await log.transact(seen.workspace, caller.actor, work)


async def retire(log: Log, caller: Caller, stream: UUID) -> Head[Procedure]:
    seen = await _changeable(log, caller, stream)

    async def work(tx: Transaction) -> Head[Procedure]:
        head = await _lock(tx, seen)
        if events := decide_retirement(head.state, caller):
            return tx.add(head, *events)
        await tasks.record_finished(tx.conn, tx.workspace, head.task, head.kind, head.state.place)
        return head

    return await log.transact(seen.workspace, caller.actor, work)


async def echo(log: Log, caller: Caller, head: Head[Procedure], edit: Edit) -> Edition:
    """What a write answers with: as a read would, but a caller's own content needs no marker.

    A caller that could not read the result gets only what it sent.
    """
    procedure = head.state
    if Verb.READ not in caller.verbs or not may_see(caller, procedure):
        return replace(procedure.newest, wording=edit.over(BLANK))
    [edition] = await as_served(log, caller, head, [procedure.shown])
    if edit.content is None or procedure.pending_version:
        return edition
    return replace(edition, wording=replace(edition.wording, content=procedure.newest.wording.content))


async def _changeable(log: Log, caller: Caller, stream: UUID) -> Head[Procedure]:
    caller.require_write()
    head = await log.by_id(caller, [Kind.PROCEDURE], stream)
    if head is None or not caller.may_change(head.state.place):
        raise NotFound(NO_SUCH_PROCEDURE)
    return head


async def _lock(tx: Transaction, seen: Head[Procedure]) -> Head[Procedure]:
    if head := await tx.lock(seen.address):
        return head
    raise NotFound(NO_SUCH_PROCEDURE)


async def _check_includes(log: Log, caller: Caller, workspace: UUID, edit: Edit) -> None:
    known = await readable(log, caller, workspace, set(edit.includes or ()))
    for index, stream in enumerate(edit.includes or ()):
        if stream not in known:
            raise Invalid(f"includes.{index}: there is no such procedure.")
