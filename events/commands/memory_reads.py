"""Reading one memory, of either API, within a caller's rights."""

from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.memories.model import Memory, Revision
from events.domain.memories.rules import NO_SUCH_MEMORY, may_see
from events.domain.model import Kind
from events.errors import NotFound
from events.store.head import Head
from events.store.log import Log


async def get(log: Log, caller: Caller, kind: Kind, stream: UUID) -> Head[Memory]:
    """A memory that stands, or that another has superseded."""
    head = await _visible(log, caller, kind, stream)
    if head.state.is_gone:
        raise NotFound(NO_SUCH_MEMORY)
    return head


async def history(log: Log, caller: Caller, kind: Kind, stream: UUID) -> tuple[Head[Memory], list[Revision]]:
    """A memory, ended or not, and the revisions of it that the caller may see, newest first."""
    head = await _visible(log, caller, kind, stream)
    revisions = (head.state.revision, *reversed(head.state.earlier))
    return head, [revision for revision in revisions if caller.is_person or not revision.trust.withheld]


async def successor(log: Log, caller: Caller, head: Head[Memory]) -> UUID | None:
    """The memory that superseded this one, if the caller may know of it."""
    stream = head.state.superseded_by
    newer = await log.head(head.address._replace(stream=stream)) if stream else None
    return stream if newer and may_see(caller, newer.state) else None


async def predecessors(log: Log, caller: Caller, head: Head[Memory]) -> list[UUID]:
    """The memories that this one superseded, as far as the caller may know of them."""
    older = await log.heads(head.workspace, head.state.replaces)
    return [s for s, one in older.items() if one.state.superseded_by == head.stream and may_see(caller, one.state)]


async def lineage(log: Log, caller: Caller, stream: UUID) -> list[UUID]:
    """Its predecessors, and theirs in turn."""
    found, newest = [stream], [stream]
    while newest:
        heads = (head for head in (await log.heads(caller.workspace, newest)).values() if head.kind is Kind.MEMORY)
        newest = [older for head in heads for older in await predecessors(log, caller, head) if older not in found]
        found += newest
    return found[1:]


async def _visible(log: Log, caller: Caller, kind: Kind, stream: UUID) -> Head[Memory]:
    caller.require(Verb.READ)
    head = await log.by_id(caller, [kind], stream)
    if head is None or not may_see(caller, head.state):
        raise NotFound(NO_SUCH_MEMORY)
    return head
