"""Creating, revising and retiring a procedure, within a caller's rights."""

import asyncio
from dataclasses import dataclass, replace
from uuid import UUID

from events.commands.procedure_reads import NO_SUCH_PROCEDURE, as_served, may_see, readable
from events.domain.access import Caller, Verb
from events.domain.model import Event, Kind, Place, subject_type
from events.domain.procedures.model import (
    Edition,
    Procedure,
    ProcedureCreated,
    Retired,
    Revised,
    Visibility,
    VisibilityChanged,
    Wording,
)
from events.domain.review import Trust, assess, check_version, unmarked
from events.errors import Invalid, NotFound, ProcedureRetired
from events.identity import workspaces
from events.store import rejections, tasks
from events.store.head import Head
from events.store.log import Log
from events.store.streams import by_id
from events.store.transaction import Transaction
from events.text.screen import screen, strip_marker

BLANK = Wording(name="", description="", content="")


@dataclass(frozen=True, kw_only=True)
class Edit:
    """What a write says. None keeps what was there, except that a reason belongs to one version."""

    name: str | None = None
    description: str | None = None
    content: str | None = None
    includes: tuple[UUID, ...] | None = None
    reason: str | None = None

    def over(self, base: Wording) -> Wording:
        return Wording(
            name=base.name if self.name is None else unmarked(self.name, "name"),
            description=base.description if self.description is None else strip_marker(self.description),
            content=base.content if self.content is None else unmarked(self.content, "content"),
            includes=base.includes if self.includes is None else tuple(dict.fromkeys(self.includes)),
            reason=self.reason and strip_marker(self.reason),
        )


async def create(log: Log, caller: Caller, edit: Edit, visibility: Visibility = "private") -> Head[Procedure]:
    """It belongs to the caller's subject. The head's `task` is the write's."""
    caller.require_write()
    place = Place(caller.own_partition, caller.subject_named(None))
    _check_visibility(place, visibility)
    wording = replace(edit, name=edit.name or "", content=edit.content or "").over(BLANK)
    await _check_includes(log, caller, caller.workspace, edit)

    async def work(tx: Transaction) -> Head[Procedure]:
        trust = await _assess(tx, place, wording, None)
        return tx.add(
            Kind.PROCEDURE, ProcedureCreated(place=place, visibility=visibility, wording=wording, trust=trust)
        )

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
    """Append a version. A change of visibility applies at once, though the version may have to wait."""
    seen = await _changeable(log, caller, stream)
    if edit == Edit(reason=edit.reason) and visibility is None:
        raise Invalid("content: send it, or name, description, includes or visibility.")
    if stream in (edit.includes or ()):
        raise Invalid("includes: a procedure cannot include itself.")
    await _check_includes(log, caller, seen.workspace, edit)

    async def work(tx: Transaction) -> Head[Procedure]:
        head = await _lock(tx, seen)
        procedure = head.state
        if not procedure.live:
            raise ProcedureRetired("This procedure is retired. Create a new one instead.")
        check_version(expected_version, procedure.version)
        base = procedure.shown if procedure.newest.trust.verification == "rejected" else procedure.newest
        wording = edit.over(base.wording)
        trust = await _assess(tx, procedure.place, wording, procedure.newest.trust)
        events: list[Event] = [Revised(wording=wording, trust=trust)]
        if visibility and visibility != procedure.visibility:
            _check_visibility(procedure.place, visibility)
            events.append(VisibilityChanged(visibility=visibility))
        return tx.add(head, *events)

    return await log.transact(seen.workspace, caller.actor, work)


async def retire(log: Log, caller: Caller, stream: UUID) -> Head[Procedure]:
    """Take it out of listing and search for good. Doing so again changes nothing."""
    seen = await _changeable(log, caller, stream)

    async def work(tx: Transaction) -> Head[Procedure]:
        head = await _lock(tx, seen)
        if not may_see(caller, head.state):
            raise NotFound(NO_SUCH_PROCEDURE)
        if head.state.live:
            return tx.add(head, Retired())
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
    head = await by_id(log, caller, [Kind.PROCEDURE], stream)
    if head is None or not caller.may_change(head.state.place):
        raise NotFound(NO_SUCH_PROCEDURE)
    return head


async def _lock(tx: Transaction, seen: Head[Procedure]) -> Head[Procedure]:
    if head := await tx.lock(seen.address):
        return head
    raise NotFound(NO_SUCH_PROCEDURE)


def _check_visibility(owner: Place, visibility: Visibility) -> None:
    if visibility == "private" and subject_type(owner.subject) != "agent":
        raise Invalid('visibility: only a procedure that an agent owns can be private. Use "team".')


async def _check_includes(log: Log, caller: Caller, workspace: UUID, edit: Edit) -> None:
    known = await readable(log, caller, workspace, set(edit.includes or ()))
    for index, stream in enumerate(edit.includes or ()):
        if stream not in known:
            raise Invalid(f"includes.{index}: there is no such procedure.")


async def _assess(tx: Transaction, place: Place, wording: Wording, before: Trust | None) -> Trust:
    rejected = await rejections.flags(tx.conn, tx.workspace, Kind.PROCEDURE, place, [wording.content])
    texts = (wording.name, wording.description, wording.content, wording.reason or "")
    flag = await asyncio.to_thread(lambda: next(filter(None, map(screen, texts)), None))
    return assess(flag or rejected.get(wording.content), await workspaces.policy(tx.conn, tx.workspace), before)
