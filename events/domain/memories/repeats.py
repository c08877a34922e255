"""Where the words of a memory that is being erased were said another time, though no link leads there."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from events.domain.memories.model import BACKGROUND, Memory, name_of
from events.domain.messages.exchanges import Slot
from events.domain.messages.model import Message
from events.text.statements.splitting import message_pieces

_WORD = re.compile(r"\w+")


class Repeat(NamedTuple):
    slot: Slot
    rest: str = ""  # what else a long message said


def names_of(memory: Memory) -> set[str]:
    """Those that a copy of it would have, whichever of its texts that says."""
    if memory.background:
        return {memory.place.name}
    return {name_of(memory.speaker, revision.content) for revision in (memory.revision, *memory.earlier)}


def is_copy(other: Memory, memory: Memory) -> bool:
    """An ended memory gives up its name, so the same words can have made another one since."""
    if other.live or other.background != memory.background:
        return False
    if memory.background:
        return other.place.name == memory.place.name and other.content == memory.content
    return name_of(other.speaker, other.content) in names_of(memory)


def says_the_same(other: Memory, worded: Collection[Memory]) -> bool:
    """With a language model, each message has its own words as a memory. These stay if a fact that stays needs them."""
    if other.is_reply or not other.is_own_words or any(tie.effect == "none" and not tie.lends for tie in other.ties):
        return False
    name = name_of(other.speaker, other.content)
    return any(name == name_of(one.speaker, one.content) for one in worded if not _is_bare(one))


def _is_bare(memory: Memory) -> bool:
    """An answer that has lost its question has lost its name too."""
    return memory.place.name in ("", BACKGROUND) and memory.version == 1


class Repeats:
    def __init__(self, memories: Collection[Memory], messages: Iterable[Message], spared: Collection[str]) -> None:
        """`messages` are those that the memories came from. `spared` names what a memory that stays says too."""
        self._answers = [(name_of(one.speaker, one.own_words), _borrowed(one)) for one in memories if one.own_words]
        texts = [(one.is_reply, one.speaker, text.content) for one in memories for text in (one.revision, *one.earlier)]
        self._pieces = {(is_reply, name_of(speaker, text)) for is_reply, speaker, text in texts}
        self._whole = {(one.role, name_of(one.speaker, one.content)) for one in messages}
        # "Yes" is a repeat only after the same question or, if that is gone, where it was once said.
        self._spared = {*spared, *(name for name, _ in self._answers if (False, name) not in self._pieces)}
        self._only_in = {name_of(one.speaker, one.content): one.former_sources for one in memories if _is_bare(one)}

    @property
    def has_answers(self) -> bool:
        return bool(self._answers)

    def among(self, slots: Sequence[Slot], roles: Collection[str]) -> Iterator[Repeat]:
        """In a run of one conversation, whose speakers in `roles` are not replying. An answer takes its question."""
        previous = None
        for slot in slots:
            if (message := slot.message) is None or message.role in ("system", "tool"):
                continue
            name = name_of(message.speaker, message.content)
            if previous and previous.message and self._answers_again(name, previous.message):
                yield from (Repeat(previous), Repeat(slot))
            elif name not in self._spared and slot.source in self._only_in.get(name, [slot.source]):
                yield from self._in(slot, message, name, is_reply=message.role not in roles)
            previous = slot

    def _answers_again(self, name: str, question: Message) -> bool:
        return any(name == own and borrowed <= set(_WORD.findall(question.content)) for own, borrowed in self._answers)

    def _in(self, slot: Slot, message: Message, name: str, *, is_reply: bool) -> Iterator[Repeat]:
        if (message.role, name) in self._whole or (is_reply, name) in self._pieces:
            yield Repeat(slot)
            return
        names = [(piece, name_of(message.speaker, piece)) for piece in message_pieces(message.content)]
        rest = [piece for piece, its in names if (is_reply, its) not in self._pieces or its in self._spared]
        if len(rest) < len(names):
            yield Repeat(slot, "\n\n".join(rest))


def _borrowed(memory: Memory) -> set[str]:
    first = memory.earlier[0].content if memory.earlier else memory.content
    return set(_WORD.findall(first)) - set(_WORD.findall(memory.own_words or ""))
