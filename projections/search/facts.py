"""Recalling a space's facts: ranked, written out for a prompt, or as the answer to a question."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, tzinfo
from uuid import UUID

from events.commands.source import Wanted
from events.commands.space import Space
from events.domain.access import Verb
from events.domain.memories.categories import FactKind
from events.domain.model import Kind
from events.text import recalled
from events.text.zones import zone_of
from projections.current.facts import Fact, filter_for, sourced
from projections.search.answer_choice import Candidate, choose
from projections.search.answers import load_judge
from projections.search.finder import Finder
from projections.search.periods import named_periods
from projections.search.query import Asking, Hit, Scope
from projections.search.ranking import Weights

WriteAnswer = Callable[[str, Sequence[str]], Awaitable[str | None]]  # from a question and statements

FACTS_AN_ANSWER = 12
IN_PERIOD = Weights.date / 2  # of a hit's part for `date`


@dataclass(frozen=True)
class Match:
    fact: Fact
    hit: Hit


@dataclass(frozen=True)
class Answer:
    text: str | None  # None when nothing stored supports one
    facts: list[Fact]  # what it rests on


async def search(
    finder: Finder,
    space: Space,
    query: str,
    *,
    limit: int,
    kind: FactKind | None = None,
    labels: Wanted,
    asking: Asking,
) -> list[Match]:
    """The best matches, best first, however weak."""
    space.require(Verb.READ)
    scope = Scope(space.workspace, {Kind.FACT.value: [space.subject]}, partition=space.partition)
    found = await finder.find(scope, query, limit=limit, where=await filter_for(space, kind, labels), asking=asking)
    hits = {one.head.stream: one.hit for one in found}
    return [Match(fact, hits[fact.head.stream]) for fact in await sourced(space, [one.head for one in found], labels)]


def as_context(matches: Sequence[Match], zone: tzinfo, *, with_sources: bool = True) -> tuple[str, list[Fact]]:
    """A line for each fact that is worth telling, and those facts.

    It is never blank: a model takes an empty block as leave to invent.
    """
    told = {match.hit.stream: match for match in matches if match.hit.worth_telling}

    def line(match: Match) -> str:
        fact, later = match.fact, match.hit.followed_by in told
        origin = f"  [{_one_line(fact.source.title)}, {_day(fact, zone)}]" if with_sources else ""
        return f"- {_one_line(_candidate(match).attributed)}{recalled.OLDER if later else ''}{origin}"

    return "\n".join(map(line, told.values())) or recalled.NOTHING_STORED, [match.fact for match in told.values()]


async def ask(
    finder: Finder, space: Space, question: str, *, labels: Wanted, asking: Asking, write_answer: WriteAnswer | None
) -> Answer:
    """An answer written from the best matches or, with nothing to write one, the best supported of them."""
    now, zone = asking.now or datetime.now(UTC), asking.zone
    periods = named_periods(question, now, zone)
    matches = await search(
        finder, space, question, limit=FACTS_AN_ANSWER, labels=labels, asking=replace(asking, now=now)
    )
    if write_answer:
        matches.sort(key=lambda match: match.fact.support.said_at, reverse=True)
        statements = [f"{_candidate(match).attributed} [said on {_day(match.fact, zone)}]" for match in matches]
        today = f" [asked on {now.astimezone(zone).date()}]" if any(period.relative for period in periods) else ""
        text = await write_answer(question + today, statements)
        return Answer(text, [match.fact for match in matches] if text else [])
    if matches:
        await load_judge()
    places: dict[UUID | None, int] = {match.hit.stream: place for place, match in enumerate(matches)}
    candidates = [replace(_candidate(match), followed_by=places.get(match.hit.followed_by)) for match in matches]
    best = await asyncio.to_thread(choose, question, periods, candidates)
    return Answer(None, []) if best is None else Answer(candidates[best].text, [matches[best].fact])


def _candidate(match: Match) -> Candidate:
    memory, in_period = match.fact.head.state, match.hit.parts.get("date", 0) >= IN_PERIOD
    return Candidate(memory.content, memory.speaker, match.fact.support.said_at, in_period)


def _day(fact: Fact, zone: tzinfo) -> date:
    """On the speaker's calendar. `zone` is for what was said in none that is known."""
    return fact.support.said_at.astimezone(zone_of(fact.support.zone) if fact.support.zone else zone).date()


def _one_line(text: str) -> str:
    return " ".join(text.split())
