"""The waiting parts of a source as passages for the model, and the model's facts as findings."""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from events.domain.files.model import File
from events.domain.memories import distilling
from events.domain.memories.gist import Gist
from events.domain.memories.learning import Finding
from events.domain.memories.model import Memory, Said
from events.domain.memories.parts import statement_part
from events.domain.messages.exchanges import Slot, is_orphan, with_answered
from events.domain.messages.model import Messages
from events.domain.policy import Policy
from events.store import links
from events.store.head import Head
from events.store.log import Log
from events.store.undistilled import Waiting
from events.text.screen import screen, strip_marker
from events.text.statements.splitting import message_pieces
from events.text.zones import zone_of
from workers.extraction import Statement, verbatim, wording
from workers.language_model.facts import Fact
from workers.language_model.windows import Known, Passage
from workers.learning import batches_before, note_support
from workers.transcript import Transcript, said_of

CONTEXT_MESSAGES = 4
CONTEXT_PIECES = 2  # the end of a long message, where its question is
REPLY_PIECES = 4  # of a long reply: its start and its end, where it says what was done


class Reading(ABC):
    def __init__(self, source: Head[Any], waiting: Sequence[Waiting]) -> None:
        self.source, self.waiting = source, waiting
        self.passages: list[Passage] = []
        self.consulted: list[Head[Any]] = []  # it holds only while these are unchanged
        self._parts: dict[str, Waiting] = {}  # by the passages' names for them

    def progress(self, learned: Sequence[Passage]) -> tuple[list[str], dict[str, int]]:
        """Once the first passages are learned: the parts that are done, and how far one that is begun has come."""
        left = Counter(self._parts[one.part] for one in self.passages if one.learn)
        left.subtract(taken := Counter(self._parts[one.part] for one in learned))
        begun = {one.part: one.pieces_done + taken[one] for one in taken if left[one]}
        return [one.part for one in self.waiting if not left[one]], begun

    def parts_of(self, passages: Sequence[Passage]) -> set[str]:
        return {self._parts[one.part].part for one in passages}

    def findings(self, facts: Sequence[Fact]) -> list[Finding]:
        found: dict[int, Finding] = {}
        for fact in facts:
            finding = self._finding(fact)
            if fact.repeats and fact.repeats.is_assistants != finding.is_reply:
                continue  # one side agreeing with the other
            known = [one for one in fact.contradicts if isinstance(one, Known)]
            earlier = [found[id(one)] for one in fact.contradicts if id(one) in found]
            if finding.is_reply:  # an assistant's word never overrules the user's
                known, earlier = [one for one in known if one.is_assistants], [one for one in earlier if one.is_reply]
            # An old conversation that is stored late must not undo what was said since.
            later = [one for one in known if one.said_at > finding.support.said_at]
            found[id(fact)] = replace(
                finding,
                support=replace(finding.support, gist=fact.gist or Gist()),
                repeats=fact.repeats.id if fact.repeats else None,
                supersedes=(*finding.supersedes, *(one.id for one in known if one not in later)),
                supersedes_found=tuple(one.name for one in earlier),
                outdated_by=later[0].id if later else None,
                asks_to_forget=fact.asks_to_forget,
            )
        return list(found.values())

    def read_again(self, learned: Sequence[Passage]) -> dict[Said, str]:
        """The messages among these whose old memories are now to be replaced, with their texts."""
        return {}

    def messages_of(self, passages: Sequence[Passage]) -> set[Said]:
        return set()

    def own_words(self, messages: Collection[Said]) -> list[Finding]:
        return []

    @abstractmethod
    def _finding(self, fact: Fact) -> Finding: ...


class _Note(Reading):
    def __init__(self, source: Head[File], waiting: Sequence[Waiting]) -> None:
        super().__init__(source, waiting)
        statements = verbatim.from_note(strip_marker(source.state.content.decode())) if source.state.live else []
        texts = {statement_part(statement.text): statement.text for statement in statements}
        support = note_support(source, (), None)
        said_at = support.said_at.astimezone(zone_of(support.zone))
        self._parts = {one.part: one for one in waiting if one.part in texts}
        self.passages = [Passage(part=part, text=texts[part], said_at=said_at) for part in self._parts]

    def _finding(self, fact: Fact) -> Finding:
        statement = _statement(fact)
        flags = (screen(passage.text) for passage in fact.sources)
        support = note_support(self.source, statement.turns[:1], statement.other_words)
        return statement.finding(support, next(filter(None, flags), None))


class _Chat(Reading):
    def __init__(self, source: Head[Messages], waiting: Sequence[Waiting], earlier: list[Head[Messages]]) -> None:
        super().__init__(source, waiting)
        self.consulted += earlier
        numbers = {int(one.part): one for one in waiting}
        self._transcript = transcript = Transcript(source, earlier, numbers)
        own = [(place, slot) for place, slot in enumerate(transcript.slots) if slot.source == source.stream]
        first = next((place for place, slot in own if slot.number in numbers), len(transcript.slots))
        near = transcript.slots[max(first - CONTEXT_MESSAGES, 0) :]
        self._slots = {transcript.key(slot): slot for slot in near}
        self._parts = {transcript.key(slot): numbers[slot.number] for _, slot in own if slot.number in numbers}
        answered = with_answered(transcript.slots) if transcript.has_replies else ()
        self._answered = {reply[:2]: run for reply, run in answered}

    @property
    def messages(self) -> list[Said]:
        slots = [*self._slots.values(), *(one for slot in self._slots.values() for one in self._answers(slot))]
        return list(dict.fromkeys(said_of(slot) for slot in slots if slot.message))

    def choose_passages(self, memories: Sequence[Head[Memory]], policy: Policy) -> None:
        """`memories` rest on its `messages`."""
        self.consulted += memories
        taught: dict[Said, list[Memory]] = defaultdict(list)
        for head in memories:
            for support in head.state.supports:
                taught[support.said].append(head.state)
        for key, slot in self._slots.items():
            if slot.message is None or slot.message.role == "system":
                continue
            run, own = self._answers(slot), taught[said_of(slot)]
            behind = [*own, *(memory for one in run if one.message for memory in taught[said_of(one)])]
            waiting, turn = self._parts.get(key), self._transcript.turn(slot)
            pieces = [piece for piece in message_pieces(turn.text) if not wording.is_courtesy(piece)]
            is_reply = slot[:2] in self._answered
            learn = waiting is not None and (policy.remember_assistant and bool(own) if is_reply else True)
            if waiting and learn:
                learn = distilling.may_learn_again(behind) if waiting.again else distilling.may_learn_first(behind)
            if is_orphan(run) or not (learn or distilling.may_be_context(behind, all_are_held=policy.hold_unverified)):
                continue
            if is_reply and len(pieces) > REPLY_PIECES:
                pieces = [*pieces[: REPLY_PIECES - 1], pieces[-1]]
            pieces = pieces[waiting.pieces_done :] if waiting and learn else pieces[-CONTEXT_PIECES:]
            about: dict[str, Any] = {"role": turn.role, "speaker": turn.speaker, "said_at": turn.said_at}
            self.passages += [Passage(part=key, text=piece, learn=learn, **about) for piece in pieces]

    def read_again(self, learned: Sequence[Passage]) -> dict[Said, str]:
        parts = {one.part: self._parts[one.part] for one in learned}
        slots = (self._slots[key] for key, one in parts.items() if one.again and not one.pieces_done)
        return {said_of(slot): self._transcript.turn(slot).text for slot in slots}

    def own_words(self, messages: Collection[Said]) -> list[Finding]:
        found = self._transcript.behind_facts() if messages else []
        return [replace(one, supersedes=()) for one in found if one.support.said in messages]

    def messages_of(self, passages: Sequence[Passage]) -> set[Said]:
        return {said_of(self._slots[one.part]) for one in passages}

    def _answers(self, slot: Slot) -> list[Slot]:
        return self._answered.get(slot[:2], [])

    def _finding(self, fact: Fact) -> Finding:
        transcript, statement, order = self._transcript, _statement(fact), list(self._slots)
        main, slot = statement.turns[0], self._slots[statement.turns[0]]
        before = [key for key in statement.turns if order.index(key) < order.index(main)]
        flag = next(filter(None, map(transcript.flag, statement.turns)), None)
        # A later message that it cites only confirms it, and must not be erased with it.
        statement = replace(statement, turns=(main, *before))
        if slot[:2] in self._answered:
            follows = tuple(said_of(one) for one in self._answers(slot) if one.message)
            finding = replace(transcript.finding(statement), background=True, follows=follows)
        else:
            finding = transcript.finding(replace(statement, lender=max(before, key=order.index, default=None)))
            if self._is_last(slot) and not self._parts[main].again and not fact.asks_to_forget:
                finding = replace(finding, supersedes=self.source.state.supersedes)
        return replace(finding, flag=finding.flag or flag)

    def _is_last(self, slot: Slot) -> bool:
        """Whether what the caller says that the batch supersedes applies to this message."""
        batch: Messages = self.source.state
        following = batch.messages[slot.number + 1 :] if batch.supersedes else ()
        return not any(message and message.role in batch.roles for message in following)


def _statement(fact: Fact) -> Statement:
    parts = tuple(dict.fromkeys(passage.part for passage in fact.sources))
    return Statement(fact.text, fact.category, wording.confidence_of(fact.text), parts, fact.sources[0].text)


async def read(log: Log, source: Head[Any], waiting: Sequence[Waiting], policy: Policy) -> Reading:
    if isinstance(source.state, File):
        return await asyncio.to_thread(_Note, source, waiting)
    chat = await asyncio.to_thread(_Chat, source, waiting, await batches_before(log, source))
    async with log.db.connection() as conn:
        resting = await links.to_parts(conn, source.workspace, chat.messages)
        memories = await log.reader.heads(conn, source.workspace, {link.stream for link in resting})
    await asyncio.to_thread(chat.choose_passages, list(memories.values()), policy)
    return chat
