"""Recalling a space's facts: ranked, written out for a prompt, or as the answer to a question."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from events.commands.source import Wanted
from events.commands.space import Space
from events.domain.access import Verb
from events.domain.memories.categories import FactKind
from events.domain.model import Kind
from projections.current.facts import Fact, filter_for, sourced
from projections.search.answers import judge
from projections.search.cues import tells_change
from projections.search.finder import Finder
from projections.search.query import Scope

WriteAnswer = Callable[[str, Sequence[str]], Awaitable[str | None]]  # from a question and statements

FACTS_AN_ANSWER = 12
ONE_FACT = 160  # characters; in a longer statement, a word such as "now" may be about anything
NOTHING_STORED = "Nothing is stored about this. Say that you do not know, and do not guess."


@dataclass(frozen=True)
class Answer:
    text: str | None  # None when nothing stored supports one
    facts: list[Fact]  # what it rests on


async def search(
    finder: Finder, space: Space, query: str, *, limit: int, kind: FactKind | None = None, labels: Wanted
) -> list[Fact]:
    """The best matches, best first, however weak."""
    space.require(Verb.READ)
    scope = Scope(space.workspace, {Kind.FACT.value: [space.subject]}, partition=space.partition)
    found = await finder.find(scope, query, limit=limit, where=await filter_for(space, kind, labels))
    return await sourced(space, [one.head for one in found], labels)


def as_context(facts: Sequence[Fact], *, with_sources: bool = True) -> str:
    """One line for each fact, and never blank: a model takes an empty block as leave to invent."""

    def line(fact: Fact) -> str:
        origin = f"  [{_one_line(fact.source.title)}, {_day(fact)}]" if with_sources else ""
        return f"- {_one_line(_attributed(fact))}{origin}"

    return "\n".join(map(line, facts)) or NOTHING_STORED


async def ask(
    finder: Finder, space: Space, question: str, *, labels: Wanted, write_answer: WriteAnswer | None = None
) -> Answer:
    """An answer written from the best matches or, with nothing to write one, the best supported of them."""
    ranked = await search(finder, space, question, limit=FACTS_AN_ANSWER, labels=labels)
    facts = sorted(ranked, key=lambda fact: fact.support.said_at, reverse=True)  # so that a correction wins a tie
    if write_answer:
        text = await write_answer(question, [f"{_attributed(fact)} [said on {_day(fact)}]" for fact in facts])
        return Answer(text, facts if text else [])
    best = await judge(question, list(map(_attributed, facts)))
    if best is None:
        return Answer(None, [])
    answer = facts[best]
    # The judge knows nothing of time, but search puts a correction just above what it corrects.
    for above in reversed(ranked[: ranked.index(answer)]):
        if not _announces_change(above, answer):
            break
        answer = above
    return Answer(answer.head.state.content, [answer])


def _announces_change(new: Fact, old: Fact) -> bool:
    text, later = new.head.state.content, new.support.said_at > old.support.said_at
    return later and new.head.state.speaker == old.head.state.speaker and len(text) <= ONE_FACT and tells_change(text)


def _attributed(fact: Fact) -> str:
    memory = fact.head.state
    return f"{memory.speaker}: {memory.content}" if memory.speaker else memory.content


def _day(fact: Fact) -> str:
    return fact.support.said_at.date().isoformat()


def _one_line(text: str) -> str:
    return " ".join(text.split())
