"""What becomes of a memory when one that it is tied to is withheld, deleted, corrected or superseded."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from uuid import UUID

from events.domain.decisions import Decision
from events.domain.memories.events import Tied
from events.domain.memories.model import BACKGROUND, Effect, Memory, Tie
from events.domain.memories.restatements import Restatements
from events.domain.model import Event


def tie_to(stream: UUID, anchor: Memory, *, lends: bool = False) -> Tie:
    tie = Tie(anchor=stream, version=anchor.version, lends=lends)
    return replace(tie, effect=_effect(anchor, tie))


def follow(memory: Memory, anchors: Mapping[UUID, Memory]) -> list[Event]:
    """Bring its ties in line with these anchors."""
    effects = ((tie, _effect(anchors[tie.anchor], tie)) for tie in memory.ties if tie.anchor in anchors)
    return [Tied(tie=replace(tie, effect=effect)) for tie, effect in effects if effect != tie.effect]


def influence(memory: Memory) -> Hashable:
    """It changes whenever `follow` could have something to do, and is None for an ordinary new memory."""
    found = memory.trust.withheld, memory.ending, memory.version - 1, frozenset(_passed_on(memory))
    return found if any(found) else None


def sought(before: Memory, after: Memory) -> str | None:
    """Replies are searched for a memory's words only when it stops being served, which is rare."""
    return BACKGROUND if is_kept_from_replies(after) and not is_kept_from_replies(before) else None


def is_kept_from_replies(memory: Memory) -> bool:
    return (memory.withheld or _was_taken_back(memory)) and not memory.background


def find(candidates: Mapping[UUID, Memory], anchors: Mapping[UUID, Memory]) -> list[Decision]:
    """Tie the replies among the candidates to the anchors that they restate."""
    said = Restatements(anchors)
    return [
        Decision(stream, Tied(tie=tie_to(anchor, anchors[anchor])))
        for stream, reply in candidates.items()
        if reply.is_reply
        for anchor in said.in_reply(reply.content, reply.said_at)
        if not any(tie.anchor == anchor and not tie.lends for tie in reply.ties)
    ]


def _was_taken_back(memory: Memory) -> bool:
    return memory.is_gone and not memory.gave_way


def _passed_on(anchor: Memory) -> set[Effect]:
    """Not the effect of a loan, or one deletion would hide a whole run of questions and answers."""
    return {tie.effect for tie in anchor.ties if not tie.lends} - {"none"}


def _effect(anchor: Memory, tie: Tie) -> Effect:
    then = anchor.revision_of(tie.version)
    reworded = then is None or then.content != anchor.content
    withheld = anchor.trust.withheld or (reworded and (then is None or then.trust.withheld))
    if withheld or "hidden" in _passed_on(anchor) or (_was_taken_back(anchor) and not tie.lends):
        return "hidden"
    return "outdated" if not tie.lends and (reworded or anchor.is_outdated) else "none"
