"""Memories as each API has them."""

from events.domain.aggregate import Aggregate, History, KindRules, Ties, by_type
from events.domain.memories import ties
from events.domain.memories.events import MemoryEvent, evolve
from events.domain.memories.model import Memory
from events.domain.memories.portability import MemoryPortability
from events.domain.memories.rules import decide_verdict
from events.domain.model import MEMORY_KINDS
from events.domain.review import Review

AGGREGATE = Aggregate(
    state=Memory,
    events=by_type(MemoryEvent),
    evolve=evolve,
    portability=MemoryPortability(),
    review=Review(decide_verdict, related=lambda memory: memory.replaces),
    ties=Ties(ties.influence, ties.follow, ties.sought, ties.find),
)

KINDS = tuple(KindRules(kind=kind, aggregate=AGGREGATE, history=History.UNDO) for kind in MEMORY_KINDS)
