"""Search, context and ask."""

from typing import Annotated, Literal

from fastapi import Response
from pydantic import Field
from typing_extensions import TypedDict

from api import metering
from api.bodies import json_reply
from api.fields import NotBlank, Storable, TimeZone
from api.path_files.additions import Moment
from api.path_files.scope import Body, LabelFilter, Scope, new_router
from api.path_files.shapes import FactInfo, fact_info
from events.commands.source import Wanted
from events.domain.memories.categories import FactKind
from events.text.zones import zone_of
from projections.search import facts
from projections.search.finder import MAX_QUERY_CHARACTERS
from projections.search.query import Asking

router = new_router("Path files: recall")

UNSUPPORTED = "Nothing that is stored supports an answer."

Question = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS), Storable, NotBlank]
Count = Annotated[int, Field(ge=1, le=100)]


class Filtered(Body):
    labels: LabelFilter | None = None
    now: Moment | None = Field(None, description='What "yesterday" is counted from. By default, the clock.')
    time_zone: TimeZone | None = None

    @property
    def asking(self) -> Asking:
        return Asking(now=self.now, zone=zone_of(self.time_zone or ""))

    @property
    def wanted(self) -> Wanted:
        return {name: [value] if isinstance(value, str) else value for name, value in (self.labels or {}).items()}


class Ranked(Filtered):
    kind: Literal[FactKind, "all"] | None = None

    async def search(self, scope: Scope, query: str, limit: int) -> list[facts.Match]:
        finder, kind = scope.call.services.finder, None if self.kind == "all" else self.kind
        space = scope.space(self.space)
        return await facts.search(finder, space, query, limit=limit, kind=kind, labels=self.wanted, asking=self.asking)


class SearchBody(Ranked):
    q: Question
    limit: Count = 10


class ContextBody(Ranked):
    question: Question
    limit: Count = 12
    with_sources: bool = True


class AskBody(Filtered):
    question: Question


class FactsFound(TypedDict):
    memories: list[FactInfo]


class PromptContext(FactsFound):
    question: str
    context: str
    used: int
    empty: bool


class Answered(FactsFound):
    question: str
    answer: str | None
    message: str | None
    clash: bool


@router.post("/search", response_model=FactsFound)
@metering.retrieves
async def search_space(scope: Scope, body: SearchBody) -> Response:
    """The memories that match best, however weakly."""
    matches = await body.search(scope, body.q, body.limit)
    return json_reply(FactsFound(memories=[fact_info(match.fact) for match in matches]))


@router.post("/context", response_model=PromptContext)
@metering.retrieves
async def write_context(scope: Scope, body: ContextBody) -> Response:
    """The same without small talk, written out for a prompt."""
    matches = await body.search(scope, body.question, body.limit)
    context, found = facts.as_context(matches, body.asking.zone, with_sources=body.with_sources)
    reply = PromptContext(
        question=body.question,
        context=context,
        memories=list(map(fact_info, found)),
        used=len(found),
        empty=not found,
    )
    return json_reply(reply)


@router.post("/ask", response_model=Answered)
@metering.retrieves
async def ask_space(scope: Scope, body: AskBody) -> Response:
    """An answer from what is stored, or null when nothing supports one."""
    services = scope.call.services
    write = model.answer if (model := scope.call.language_model) else None
    space = scope.space(body.space)
    answer = await facts.ask(
        services.finder, space, body.question, labels=body.wanted, asking=body.asking, write_answer=write
    )
    reply = Answered(
        question=body.question,
        answer=answer.text,
        message=None if answer.text else UNSUPPORTED,
        memories=list(map(fact_info, answer.facts)),
        clash=False,
    )
    return json_reply(reply)
