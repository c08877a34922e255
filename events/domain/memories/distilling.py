"""Which messages a language model may read, and what becomes of their memories when it does."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from events.domain.decisions import Decision, Ledger
from events.domain.memories import learning
from events.domain.memories.events import GaveWay, Retracted, Shelved, Supported, evolve
from events.domain.memories.learning import Learn
from events.domain.memories.model import Memory, Said
from events.text.blobs import OMISSION


def is_overruled(memory: Memory) -> bool:
    """Whether someone has ended, corrected or rejected it, so that its message must not bring it back reworded."""
    ended = not memory.live and not memory.gave_way
    return ended or memory.version > 1 or memory.trust.verification == "rejected"


def may_learn_first(memories: Collection[Memory]) -> bool:
    """Of a message with these memories. What is held back of it is held back of its facts too."""
    return not any(memory.is_own_words and is_overruled(memory) for memory in memories)


def may_learn_again(memories: Collection[Memory]) -> bool:
    return not any(is_overruled(memory) or memory.withheld for memory in memories)


def may_be_context(memories: Collection[Memory], *, all_are_held: bool) -> bool:
    """A superseded message still explains the next one."""
    return not any(
        (is_overruled(memory) and memory.ending != "superseded") or (memory.withheld and not all_are_held)
        for memory in memories
    )


def is_vouched_for(memory: Memory) -> bool:
    return memory.pinned or memory.trust.verification == "approved"


def is_up_for_review(memory: Memory, messages: Collection[Said], said_by: datetime) -> bool:
    """Whether it comes from these messages or later ones, and so may itself give way."""
    theirs = any(support.said in messages for support in memory.supports)
    return not is_vouched_for(memory) and (theirs or memory.said_at > said_by)


def decide_first(messages: Collection[Said], memories: Mapping[UUID, Memory], command: Learn) -> list[Decision]:
    """Learn the facts of messages, and put their words behind them."""
    unread = (stream for stream, one in memories.items() if one.is_own_words and not (one.shelved or one.is_reply))
    read = [stream for stream in unread if any(support.said in messages for support in memories[stream].supports)]
    return [*learning.decide(memories, command), *(Decision(stream, Shelved()) for stream in read)]


def decide_again(messages: Mapping[Said, str], memories: Mapping[UUID, Memory], command: Learn) -> list[Decision]:
    """Learn again from messages, given with their texts.

    Their words go behind the new facts, and old facts that were not found again end.
    """
    ledger = Ledger(memories, evolve, command.now)
    old = {
        stream: [support for support in memory.supports if support.said in messages]
        for stream, memory in memories.items()
        if memory.live and not (is_vouched_for(memory) or memory.asks_to_forget)
    }
    worded: set[Said] = set()
    for stream, memory in memories.items():
        theirs = [support.said for support in memory.supports if support.said in messages]
        if memory.live and theirs and _is_verbatim(memory, messages[theirs[0]]):
            worded.update(theirs)
            if stream in old and not memory.background:
                ledger.add(stream, Shelved())
    findings = [one for one in command.findings if one.support.gist or one.support.said not in worded]
    for stream, event in learning.decide(ledger.states, replace(command, findings=findings)):
        ledger.add(stream, event)
    for stream, event in decide_first(messages, ledger.states, replace(command, findings=())):
        ledger.add(stream, event)
    found_again = {stream for stream, event in ledger.decisions if isinstance(event, Supported)}
    for stream, supports in old.items():
        memory = ledger.states[stream]
        if supports and memory.live and not memory.is_own_words and stream not in found_again:
            parts = tuple(support.parts[0] for support in supports)
            lasts = any(not set(parts) & set(one.parts) or one.source != command.source for one in memory.supports)
            ledger.add(stream, Retracted(source=command.source, parts=parts) if lasts else GaveWay())
    return ledger.decisions


def _is_verbatim(memory: Memory, message: str) -> bool:
    """Version 0.1 did not record which extractor wrote a memory."""
    if memory.gist or memory.background:
        return memory.is_own_words
    said, kept = " ".join(message.split()), " ".join(memory.content.split())
    answers = memory.own_words is not None or kept.endswith(f" — {said}")
    return answers or all(piece.strip() in said for piece in kept.split(OMISSION))
