"""Choosing memories by any combination of tests, across subjects.

A memory that was said in several sessions, or with different metadata, matches if one of those sayings does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, assert_never
from uuid import UUID

from events.domain.access import Caller
from events.domain.memories.model import Memory, Saying
from events.domain.memories.rules import may_see
from events.domain.model import Kind
from events.store.head import Head
from events.store.log import Log
from projections.current.facets import COMPARISONS, Condition, Terms
from projections.current.live_items import selection
from projections.current.offset_pages import Page, page_of

Field = Literal["id", "subject", "session", "category", "content", "first_said_at", "changed_at", "expires_at"]
Operator = Literal["in", "gt", "gte", "lt", "lte", "present", "starts_with", "contains", "icontains"]

COLUMNS: dict[Field, str] = {
    "id": "t.stream",
    "subject": "t.subject",
    "session": "(saying->>'session')",
    "category": "t.category",
    "content": "t.content",
    "first_said_at": "coalesce(t.first_said_at, t.said_at)",
    "changed_at": "coalesce(t.changed_at, t.said_at)",
    "expires_at": "t.expires_at",
}


@dataclass(frozen=True)
class Has:
    field: Field
    operator: Operator
    value: Any = None


@dataclass(frozen=True)
class HasMetadata:
    name: str
    operator: Operator | Literal["holds_any", "holds_part"]  # the first is for lists, and the second for strings
    value: Any = None


@dataclass(frozen=True)
class AllOf:
    parts: Sequence["Wanted"]


@dataclass(frozen=True)
class AnyOf:
    parts: Sequence["Wanted"]


@dataclass(frozen=True)
class Not:
    part: "Wanted"


Wanted = Has | HasMetadata | AllOf | AnyOf | Not


class Matched(NamedTuple):
    head: Head[Memory]
    sayings: list[Saying]  # those that met the condition

    @classmethod
    def of(cls, head: Head[Memory], places: Sequence[int] = ()) -> "Matched":
        every = head.state.sayings
        return cls(head, [every[place] for place in places if place < len(every)] or every)


def sole_subject(wanted: Wanted) -> str | None:
    """The subject of whatever matches, if the condition plainly names one."""
    match wanted:
        case Has("subject", "in", [str(subject)]):
            return subject
        case AllOf(parts):
            return next(filter(None, map(sole_subject, parts)), None)
    return None


def is_only_subject(wanted: Wanted) -> bool:
    if isinstance(wanted, AllOf):
        return len(wanted.parts) == 1 and is_only_subject(wanted.parts[0])
    return sole_subject(wanted) is not None


def _sql(wanted: Wanted, terms: Terms) -> str:
    match wanted:
        case AllOf(parts) | AnyOf(parts):
            return "(" + (" AND " if isinstance(wanted, AllOf) else " OR ").join(_sql(p, terms) for p in parts) + ")"
        case Not(part):
            return f"(({_sql(part, terms)}) IS NOT TRUE)"
        case Has(field, operator, value):
            return _test(COLUMNS[field], operator, value, terms)
        case HasMetadata():
            return _metadata_test(wanted, terms)
        case _:
            assert_never(wanted)


def _test(column: str, operator: str, value: Any, terms: Terms) -> str:
    match operator:
        case "present":
            return f"{column} IS NOT NULL"
        case "in":
            return f"{column} = ANY({terms.bound(list(value))})" if value else "false"
        case "starts_with":
            return f"starts_with({column}, {terms.bound(value)})"
        case "contains":
            return f"strpos({column}, {terms.bound(value)}) > 0"
        case "icontains":
            return f"strpos(lower({column}), lower({terms.bound(value)})) > 0"
    return f"{column} {COMPARISONS[operator]} {terms.bound(value)}"


def _metadata_test(wanted: HasMetadata, terms: Terms) -> str:
    if wanted.operator in COMPARISONS:
        return "(" + terms.of_metadata("saying->'metadata'", [(wanted.name, wanted.operator, wanted.value)])[0] + ")"
    name = terms.bound(wanted.name)
    stored, text = f"(saying->'metadata'->{name}::text)", f"(saying->'metadata'->>{name}::text)"
    match wanted.operator:
        case "in":
            return f"{stored} IN (SELECT jsonb_array_elements({terms.as_json(wanted.value)}))"
        case "holds_any":
            each = f"SELECT jsonb_build_array(jsonb_array_elements({terms.as_json(wanted.value)}))"
            return f"{stored} @> ANY({each})"
        case "holds_part":
            return f"(jsonb_typeof({stored}) = 'string' AND {_test(text, 'contains', wanted.value, terms)})"
    return _test(text, wanted.operator, wanted.value, terms)


async def _query(log: Log, caller: Caller, wanted: Wanted, *, background: bool) -> Condition:
    """Of live, served memories: the stream, the places of the sayings that match, and what a listing sorts by."""
    source, parameters = await selection(log, caller, [Kind.MEMORY], sole_subject(wanted))
    terms = Terms()
    places = f"""ARRAY(SELECT place - 1 FROM jsonb_array_elements(t.sayings) WITH ORDINALITY s (saying, place)
        WHERE {_sql(wanted, terms)} ORDER BY place)"""
    query = f"""SELECT * FROM (
        SELECT stream, {places} AS places, {COLUMNS["first_said_at"]} AS said, created_at
        {source} AND NOT withheld {"" if background else "AND NOT background"} OFFSET 0
    ) found WHERE cardinality(places) > 0"""
    return query, parameters | terms.parameters


async def matching(log: Log, caller: Caller, wanted: Wanted) -> dict[UUID, list[int]]:
    """Background memories too, each with the places of its sayings that match."""
    return {row[0]: row[1] for row in await log.db.rows(*await _query(log, caller, wanted, background=True))}


async def page(log: Log, caller: Caller, wanted: Wanted, *, offset: int, limit: int) -> Page[Matched]:
    """By when they were first said, the latest first."""
    query, parameters = await _query(log, caller, wanted, background=False)
    rows = await page_of(log.db, query, parameters, "said DESC, created_at DESC, stream DESC", offset, limit)
    heads, _ = await log.sound_heads(caller.workspace, [row[0] for row in rows.items])
    holding = {stream: head for stream, head in heads.items() if head.state.live and may_see(caller, head.state)}
    return rows.holding([Matched.of(holding[stream], places) for stream, places, *_ in rows.items if stream in holding])
