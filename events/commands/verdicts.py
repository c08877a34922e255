"""Approving and rejecting: the only way that anything becomes trusted, or stops being withheld."""

import asyncio
from dataclasses import replace
from typing import Any
from uuid import UUID

from events.domain.access import Caller
from events.domain.files.flags import SCREENED_KINDS, decide_dismissal
from events.domain.files.model import File
from events.domain.registry import REVIEWED_KINDS, RULES
from events.domain.review import Case, Reviewed, Verdict, Verification
from events.errors import Invalid, NotFound, VersionConflict
from events.store import rejections, streams
from events.store.head import Head, states_of
from events.store.log import Log
from events.store.transaction import Transaction

NOTHING_TO_REVIEW = "There is no such memory, procedure or file."


async def give(
    log: Log, caller: Caller, stream: UUID, version: int, verdict: Verdict, *, expected: Verification | None = None
) -> Head[Any]:
    """Record a person's verdict on what they saw: a version, and the verdict it had. The `task` is the write's."""
    caller.require_person()
    seen = await log.by_id(caller, (*REVIEWED_KINDS, *SCREENED_KINDS), stream)
    if seen is None:
        raise NotFound(NOTHING_TO_REVIEW)
    if seen.kind in SCREENED_KINDS:
        if verdict == "rejected":
            raise Invalid("id: a file cannot be rejected. Edit or delete it, or approve it to dismiss its flags.")
        return await _dismiss_flags(log, caller, await log.version(seen, version))

    async def work(tx: Transaction) -> Head[Any]:
        head, review = await tx.lock(seen.address), RULES[seen.kind].aggregate.review
        if head is None or review is None:
            raise NotFound(NOTHING_TO_REVIEW)
        related = await tx.lock_all(review.related(head.state))
        names = {one.stream: (one.kind, one.state.place) for one in related.values()}
        holders = await streams.holders(tx.conn, tx.workspace, names.values())
        displaced = {one for one, name in names.items() if holders.get(name, one) != one}
        case = Case(stream, head.state, states_of(related), displaced)
        ruling = review.decide(case, Reviewed(version=version, verdict=verdict))
        if expected not in (None, ruling.before):
            raise VersionConflict(f"It has been {ruling.before} since you saw it.", current_version=head.state.version)
        await rejections.note(tx.conn, head, ruling.text, verdict)
        return tx.apply(ruling.decisions, {**related, stream: head})[stream]

    return await log.transact(seen.workspace, caller.actor, work)


async def _dismiss_flags(log: Log, caller: Caller, seen: Head[File]) -> Head[File]:
    async def work(tx: Transaction) -> Head[File]:
        if (head := await tx.lock(seen.address)) is None:
            raise NotFound(NOTHING_TO_REVIEW)
        if events := await asyncio.to_thread(decide_dismissal, head.state, seen.state):
            return tx.add(head, *events)
        return replace(head, task=await tx.finished_task(head.kind, head.state.place))

    return await log.transact(seen.workspace, caller.actor, work)
