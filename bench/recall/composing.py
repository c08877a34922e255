"""More examples than were written: short histories put together from topics, and queries of a few keywords."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from bench.recall.labelled import DATA, LABELS, Asked, Chat, Message
from events.text.english import STOP_WORDS

_FAMILY = 7  # neighbouring topics are alike, and so make each other's hardest distractors
_DEEDS_A_CHAT = 2
_UNRELATED_NEWS = 5  # for each topic: most news is of something else
_SIZES = (2, 3, 5, 7, 7)
_START = datetime(2026, 1, 5, 9, tzinfo=UTC)
_LAST_NUMBER = re.compile(r"(?<![-\d])\d+(?=\D*$)")
_WORD = re.compile(r"[A-Za-z]{4,}")


@dataclass(frozen=True)
class Topic:
    sort: str
    first: list[str]
    later: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    past: list[str] = field(default_factory=list)
    again: str = ""
    """The first of `first`, with another value."""
    others: list[str] = field(default_factory=list)
    """Much the same, said of somebody else."""


def composed() -> Iterator[Chat]:
    """The chats of a family share a name, and no other chat has their words."""
    topics = [Topic(**json.loads(line)) for line in (DATA / "topics" / "topics.jsonl").read_bytes().splitlines()]
    facts = [topic for topic in topics if topic.sort in ("identity", "single", "many")]
    rules = [topic for topic in topics if topic.sort == "constraints"]
    asides = [Topic(topic.sort, [text]) for topic in topics if not topic.questions for text in topic.first]
    count = len(facts) // _FAMILY
    for number in range(count):
        chance = random.Random(number)
        family = facts[number * _FAMILY : (number + 1) * _FAMILY if number + 1 < count else None]
        absent = [question for topic in facts if topic not in family for question in topic.questions]
        unanswered = iter(random.Random(number).sample(absent, len(absent)))
        for size in _SIZES:
            extras = [
                topic for topic in rules[number::count] + asides[number::count] if chance.random() < 0.3 + size / 14
            ]
            yield _history(f"topics-{number}", chance.sample(family, size) + extras, chance.choice(absent), chance)
        for topic in family:
            for other in chance.sample([other for other in family if other is not topic], _UNRELATED_NEWS):
                yield _two(f"topics-{number}", topic, other, next(unanswered), chance)
            if topic.later:
                yield _history(f"topics-{number}", [topic], chance.choice(absent), chance)
            for text in topic.others:
                yield _two(f"topics-{number}", topic, Topic("note", [text]), "", chance)
                yield _history(f"topics-{number}", [topic, Topic("note", [text])], "", chance)


def _two(name: str, topic: Topic, other: Topic, absent: str, chance: random.Random) -> Chat:
    """A fact, then news of something else. Nothing else is stored, so it is the next best match whatever it says."""
    said = [Topic(topic.sort, topic.first[: chance.choice([1, 9])], questions=topic.questions)]
    said.append(Topic(other.sort, [chance.choice([other.first[0], *other.later])]))
    return _history(name, said, absent, chance, shuffled=False)


def _history(name: str, topics: Sequence[Topic], absent: str, chance: random.Random, shuffled: bool = True) -> Chat:
    """`absent` is a question that it does not answer."""
    told = [_texts(topic, chance) for topic in topics]
    turns = [number for number, texts in enumerate(told) for _ in texts]
    if shuffled:
        chance.shuffle(turns)
    pause, one_session = chance.choice([timedelta(seconds=30), timedelta(days=9)]), chance.random() < 0.4
    messages, ids = [], [list[str]() for _ in topics]
    for place, number in enumerate(turns):
        session, position = ("s", place) if one_session else (f"s{place}", 0)
        text = told[number][len(ids[number])]
        messages.append(Message(f"m{place}", "user", text, session, position, _START + place * pause))
        ids[number].append(f"m{place}")
    labels = {
        label: {id_ for topic, some in zip(topics, ids, strict=True) if topic.sort == label for id_ in some}
        for label in LABELS
    }
    chat = Chat(
        name,
        messages,
        [Asked(absent, "unknown", [], [])] if absent else [],
        messages[-1].said_at + pause,
        labels,
        composed=True,
    )
    for topic, some in zip(topics, ids, strict=True):
        (chat.adds if topic.sort == "many" else chat.replaces).extend((new, old) for old, new in pairwise(some))
        chat.questions.extend(_questions(topic, some, chance))
    return chat


def _texts(topic: Topic, chance: random.Random) -> list[str]:
    """A later value may be stated as plainly as the first."""
    first, *others = chance.sample(topic.first, len(topic.first))
    if topic.later and topic.sort != "many" and chance.random() < 0.25:
        if topic.again:
            return chance.sample([topic.first[0], topic.again], 2)
        if (again := _LAST_NUMBER.sub(lambda number: str(int(number[0]) + 2), first)) != first:
            return [first, again]
    later = topic.later + (others[:1] if topic.sort == "many" else [])
    return [first, *chance.sample(later, min(len(later), chance.choice([0, 0, 1, 1, 1, 2])))]


def _questions(topic: Topic, ids: list[str], chance: random.Random) -> Iterator[Asked]:
    if not topic.questions:
        return
    question = chance.choice(topic.questions)
    if topic.sort in ("many", "constraints") or len(ids) == 1:
        yield Asked(question, "request" if topic.sort == "constraints" else "stable", ids, [])
        return
    yield Asked(question, "changed", ids[-1:], ids[:-1])
    if topic.past and len(ids) == 2:
        yield Asked(chance.choice(topic.past), "past", ids[:1], [])


def with_deeds(chats: Sequence[Chat]) -> Iterator[Chat]:
    """In each, the assistant also does a few things on request, and is later asked for the outcome."""
    deeds = [json.loads(line) for line in (DATA / "topics" / "deeds.jsonl").read_bytes().splitlines()]
    random.Random(0).shuffle(deeds)
    for number, chat in enumerate(chats):
        messages, questions = list(chat.messages), list(chat.questions)
        own = deeds[number * _DEEDS_A_CHAT :][:_DEEDS_A_CHAT]
        for deed, session in zip(own, random.Random(number).sample(sorted(chat.sessions), len(own)), strict=True):
            last = chat.sessions[session][-1]
            for step, (role, text) in enumerate([("user", deed["request"]), ("assistant", deed["reply"])], 1):
                said_at = last.said_at + timedelta(seconds=30 * step)
                messages.append(Message(f"{session}-{role}", role, text, session, last.position + step, said_at))
            answer = re.escape(deed["reply"])
            questions += [Asked(text, "assistant", [messages[-1].id], [], answer) for text in deed["questions"]]
        yield replace(chat, messages=sorted(messages, key=lambda message: message.said_at), questions=questions)


def with_lookups(chat: Chat) -> Chat:
    """It also asks for a few messages by words that no other message of the user has."""
    chance = random.Random(chat.messages[0].content)
    said = {m.id: _WORD.findall(m.content) for m in chat.messages if m.role == "user"}
    lookups = []
    for id_ in chance.sample(sorted(said), min(len(said), int(chance.random() < 0.3) if chat.composed else 3)):
        taken = {word.lower() for other, words in said.items() if other != id_ for word in words} | STOP_WORDS
        if own := [word for word in said[id_] if word.lower() not in taken]:
            lookups.append(Asked(" ".join(own[-chance.randint(1, 3) :]), "lookup", [id_], []))
    return replace(chat, questions=chat.questions + lookups)
