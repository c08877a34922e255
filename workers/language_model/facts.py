"""The facts in a model's reply, held to what it was given. One that is unusable does not spoil the others."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field

from events.domain.memories.gist import Gist
from events.text.screen import fingerprint
from workers.extraction import wording
from workers.language_model.failures import ExtractionFailed
from workers.language_model.replies import Listed, Words, words
from workers.language_model.windows import Known, Passage, Window

MAX_FACT_CHARACTERS = 2000
MAX_TOPIC_CHARACTERS = 80
MAX_QUESTION_CHARACTERS = 200
MAX_QUESTIONS = 4

_DATE = re.compile(r"[0-9]{4}(?:-[0-9]{2}){0,2}(?![0-9-])")


@dataclass(frozen=True, kw_only=True)
class Fact:
    text: str
    category: str
    sources: tuple[Passage, ...]  # the main one first
    gist: Gist | None = None
    repeats: Known | None = None
    contradicts: tuple["Known | Fact", ...] = ()
    asks_to_forget: bool = False  # then `contradicts` is what it names


def _date(value: Any) -> str | None:
    if found := _DATE.match(words(value)):
        with suppress(ValueError):
            date.fromisoformat(f"{found[0]}-01-01"[:10])
            return found[0]
    return None


Flag = Annotated[bool, BeforeValidator(lambda value: value is True or words(value).lower() == "true")]
Date = Annotated[str | None, BeforeValidator(_date)]


class _Told(BaseModel):
    id: Words = ""
    sources: Listed = []
    text: Words = ""
    topic: Words = ""
    questions: Listed = []
    category: Words = ""
    standing: Flag = False
    past: Flag = False
    valid_from: Date = Field(None, alias="from")
    until: Date = None
    repeats: Listed = []
    supersedes: Listed = []


class _Forget(BaseModel):
    source: Listed = []
    facts: Listed = []


Shape = TypeVar("Shape", bound=BaseModel)


def read(reply: dict[str, Any], window: Window) -> list[Fact]:
    """In the order of their passages."""
    named: dict[str, Known | Fact] = dict(window.known)
    facts = []
    told = _each(_Told, reply["facts"])
    usable = [(number, one) for number, one in enumerate(told, 1) if _is_usable(one, window)]
    if reply["facts"] and not usable:
        raise ExtractionFailed("No fact in the language model's reply has a text and cites a passage it was given.")
    order = {passage: place for place, passage in enumerate(window.passages.values())}
    cited = [(sources, number, one) for number, one in usable if (sources := _sources(one.sources, window))]
    for sources, number, one in sorted(cited, key=lambda item: order[item[0][0]]):
        facts.append(_fact(one, sources, window, named))
        named.setdefault(one.id or f"f{number}", facts[-1])
    for request in _each(_Forget, reply.get("forget")):
        if (sources := _sources(request.source, window)) and sources[0].role != "assistant":
            meant = _looked_up(request.facts, named)
            facts.append(
                Fact(text=sources[0].text, category="fact", sources=sources[:1], contradicts=meant, asks_to_forget=True)
            )
    return facts


def _each(shape: type[Shape], value: Any) -> list[Shape]:
    listed = value if isinstance(value, list) else [value]
    return [shape.model_validate(item) for item in listed if isinstance(item, dict)]


def _is_usable(told: _Told, window: Window) -> bool:
    has_text = len(told.text) <= MAX_FACT_CHARACTERS and any(map(str.isalnum, told.text))
    return has_text and any(name in window.passages for name in told.sources)


def _sources(names: list[str], window: Window) -> tuple[Passage, ...]:
    """None if they are context alone."""
    cited = dict.fromkeys(window.passages[name] for name in names if name in window.passages)
    sources = sorted(cited, key=lambda passage: not passage.learn)
    return tuple(sources) if sources and sources[0].learn else ()


def _looked_up(names: list[str], named: dict[str, Known | Fact]) -> tuple[Known | Fact, ...]:
    return tuple(named[name] for name in dict.fromkeys(names) if name in named)


def _fact(told: _Told, sources: tuple[Passage, ...], window: Window, named: dict[str, Known | Fact]) -> Fact:
    form, contradicted = fingerprint(told.text), _looked_up(told.supersedes, named)
    alike = (memory for memory in window.known.values() if fingerprint(memory.text) == form)
    # What it contradicts it cannot also repeat; keeping the new words loses nothing.
    claimed = (window.known[name] for name in told.repeats if name in window.known and named[name] not in contradicted)
    repeated = next(alike, None) or next(claimed, None)
    return Fact(
        text=repeated.text if repeated else told.text,
        category=told.category if told.category in wording.CATEGORIES else wording.category_of(told.text),
        sources=sources,
        gist=Gist(
            topic=told.topic[:MAX_TOPIC_CHARACTERS],
            questions=tuple(one[:MAX_QUESTION_CHARACTERS] for one in dict.fromkeys(told.questions))[:MAX_QUESTIONS],
            standing=told.standing and sources[0].role != "assistant",
            past=told.past,
            valid_from=told.valid_from,
            valid_until=told.until,
        ),
        repeats=repeated,
        contradicts=tuple(one for one in contradicted if one is not repeated),
    )
