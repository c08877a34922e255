"""One fact of a space, by its number."""

from typing import NamedTuple
from uuid import UUID

from events.commands import fact_supports, memory_writes
from events.commands.space import Space
from events.domain.access import Verb
from events.domain.memories.model import Memory, Revision
from events.domain.memories.rules import NO_SUCH_MEMORY
from events.domain.model import Kind
from events.errors import NotFound
from events.store.head import Head

MAX_HISTORY = 100


class Earlier(NamedTuple):
    head: Head[Memory]
    revision: Revision


async def find(space: Space, number: int, verb: Verb = Verb.READ) -> Head[Memory]:
    """The fact, if it is served."""
    space.require(verb)
    found = await space.log.find(space.streams([Kind.FACT], number=number))
    heads = await space.log.heads(space.workspace, [row.stream for row in found])
    for stream, supports in (await fact_supports.supports(space.log, space.workspace, heads.values())).items():
        if supports and heads[stream].state.live and not heads[stream].state.withheld:
            return heads[stream]
    raise NotFound(NO_SUCH_MEMORY)


async def history(space: Space, fact: Head[Memory]) -> list[Earlier]:
    """What it said before it was corrected, and the facts that it superseded; newest first."""
    earlier = [Earlier(fact, revision) for revision in fact.state.earlier]
    seen, wanted = {fact.stream}, set(fact.state.replaces)
    while wanted and len(earlier) < MAX_HISTORY:
        heads = (await space.log.heads(space.workspace, wanted)).values()
        ended = [h for h in heads if h.state.ending == "superseded" and h.state.supports and not h.state.withheld]
        earlier += [
            Earlier(head, revision) for head in ended for revision in (*head.state.earlier, head.state.revision)
        ]
        seen |= wanted
        wanted = {stream for head in heads for stream in head.state.replaces} - seen
    served = [one for one in earlier if not one.revision.trust.withheld]
    return sorted(served, key=lambda one: one.revision.at, reverse=True)[:MAX_HISTORY]


async def correct(space: Space, number: int, text: str) -> Head[Memory]:
    """The fact keeps resting on the words it came from, so they do not teach it again."""
    fact = await find(space, number, Verb.WRITE)
    return await memory_writes.update(space.log, space.caller, Kind.FACT, fact.stream, text)


async def delete(space: Space, number: int) -> UUID:
    fact = await find(space, number, Verb.DELETE)
    return await memory_writes.delete(space.log, space.caller, Kind.FACT, fact.stream)
