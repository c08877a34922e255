"""Reading a procedure and its versions, within a caller's rights."""

from dataclasses import dataclass, replace
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.model import Kind
from events.domain.procedures.model import Edition, Procedure, ProcedureCreated, Revised, Visibility, edition_of
from events.domain.procedures.rules import NO_SUCH_PROCEDURE, may_see, may_trace
from events.domain.review import Reviewed, Trust
from events.errors import NotFound
from events.store.head import Head
from events.store.log import Log, first_seq


@dataclass(frozen=True)
class Versions:
    head: Head[Procedure]
    editions: list[Edition]  # newest first
    next_before: int | None


async def get(log: Log, caller: Caller, stream: UUID) -> Head[Procedure]:
    """Retired or not. Show its `shown` edition."""
    caller.require(Verb.READ)
    head = await log.by_id(caller, [Kind.PROCEDURE], stream)
    if head is None or not may_see(caller, head.state):
        raise NotFound(NO_SUCH_PROCEDURE)
    return head


async def readable(log: Log, caller: Caller, workspace: UUID, streams: set[UUID]) -> set[UUID]:
    """Those that are procedures which the caller may know of."""
    heads = await log.heads(workspace, streams) if streams else {}
    return {stream for stream, head in heads.items() if head.kind is Kind.PROCEDURE and may_see(caller, head.state)}


async def as_served(log: Log, caller: Caller, head: Head[Procedure], editions: list[Edition]) -> list[Edition]:
    """With the marker where it is due, and without the includes that the caller may not know of."""
    known = await readable(log, caller, head.workspace, {s for edition in editions for s in edition.wording.includes})

    def served(edition: Edition) -> Edition:
        content = edition.trust.shown(edition.wording.content, caller)
        includes = tuple(stream for stream in edition.wording.includes if stream in known)
        return replace(edition, wording=replace(edition.wording, content=content, includes=includes))

    return list(map(served, editions))


async def history(log: Log, caller: Caller, stream: UUID, *, before: int | None = None, limit: int) -> Versions:
    """For its owner, and callers bound to no subject. A key is not given pending or withheld versions."""
    head = await get(log, caller, stream)
    if not may_trace(caller, head.state):
        raise NotFound(NO_SUCH_PROCEDURE)
    newest = head.state.version if caller.is_person else head.state.shown.version
    last = min(newest, before - 1) if before else newest
    first = max(last - limit + 1, 1)
    editions = await _editions_from(log, head, first)
    wanted = [editions[version] for version in range(last, first - 1, -1) if version in editions]
    visible = [edition for edition in wanted if caller.is_person or not edition.trust.withheld]
    return Versions(
        head, await as_served(log, caller, head, visible), first if first > log.oldest_version(head) else None
    )


async def visibility_at(log: Log, head: Head[Procedure], version: int) -> Visibility:
    """As the write of that version left it."""
    if version >= head.state.version:
        return head.state.visibility
    async with log.db.connection() as conn:
        then = await log.reader.at(conn, head.workspace, {head.stream: await first_seq(conn, head, version + 1)})
    visibility: Visibility = then.get(head.stream, head).state.visibility
    return visibility


async def _editions_from(log: Log, head: Head[Procedure], first: int) -> dict[int, Edition]:
    async with log.db.connection() as conn:
        recorded = await log.reader.recorded(conn, head, after=await first_seq(conn, head, first) - 1)
    editions: dict[int, Edition] = {}
    for envelope, event in recorded:
        if isinstance(event, ProcedureCreated | Revised):
            editions[envelope.version] = edition_of(event, envelope.version, envelope.stamp)
        elif isinstance(event, Reviewed) and event.version in editions:
            editions[event.version] = replace(editions[event.version], trust=Trust(event.verdict))
    return editions | {edition.version: edition for edition in (head.state.shown, head.state.newest)}
