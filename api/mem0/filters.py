"""mem0's filters, as conditions on memories."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from api.mem0 import labels
from api.mem0.errors import NotSupported
from api.mem0.routing import shown
from api.mem0.times import INSTANT, span_of
from events.domain.access import Caller
from events.domain.model import agent, user
from events.errors import Invalid
from projections.current.memory_conditions import AllOf, AnyOf, Field, Has, HasMetadata, Not, Wanted

MAX_CONDITIONS = 200
MAX_LISTED = 1000
NEEDS_ENTITY = "name at least one of user_id, agent_id, app_id and run_id. `*` stands for any."


def parse(filters: dict[str, Any], caller: Caller, *more: dict[str, Any]) -> Wanted:
    """All of these must hold. A key that is bound to a subject need not name it."""
    parser = _Parser()
    try:
        parts = [part for one in (filters, *more) for part in parser.parts(labels.storable_json(one))]
    except ValueError as error:
        raise Invalid(f"filters: {error}.") from None
    if parser.names_entity:
        return AllOf(parts)
    if caller.subject is None:
        raise Invalid(f"filters: {NEEDS_ENTITY}")
    return AllOf([Has("subject", "in", [caller.subject]), *parts])


class _Parser:
    def __init__(self) -> None:
        self.names_entity = False
        self._conditions = 0

    def parts(self, filters: Any) -> Iterator[Wanted]:
        if not isinstance(filters, dict):
            raise ValueError("a filter must be an object")
        for name, value in filters.items():
            if name in ("AND", "OR", "NOT"):
                inner = [self._whole(one) for one in (value if isinstance(value, list) and value else [value])]
                yield AllOf(inner) if name == "AND" else AnyOf(inner) if name == "OR" else Not(AnyOf(inner))
            elif name == "metadata":
                if not isinstance(value, dict):
                    raise ValueError("metadata takes an object of names and values")
                for key, test in value.items():
                    yield from self._tests(f"metadata.{shown(key)}", test, partial(_metadata, key))
            elif name in FIELDS:
                self.names_entity |= name in labels.ENTITY_IDS
                yield from self._tests(name, value, FIELDS[name])
            else:
                known = ", ".join(("AND", "OR", "NOT", *FIELDS, "metadata"))
                raise NotSupported(f"filters: {shown(name)} is not supported by memfold. It knows {known}.")

    def _whole(self, filters: Any) -> Wanted:
        if not (parts := list(self.parts(filters))):
            raise ValueError("AND, OR and NOT take conditions that are not empty")
        return AllOf(parts)

    def _tests(self, name: str, test: Any, build: Callable[[str, Any], Wanted | None]) -> Iterator[Wanted]:
        if test == {}:
            raise ValueError(f"{name} needs a value or an operator")
        bare = {"in" if isinstance(test, list) and not name.startswith("metadata.") else "eq": test}
        for operator, value in (test if isinstance(test, dict) else bare).items():
            self._conditions += 1
            if self._conditions > MAX_CONDITIONS:
                raise ValueError(f"at most {MAX_CONDITIONS} conditions are allowed")
            if operator in ("in", "nin") and not (isinstance(value, list) and len(value) <= MAX_LISTED):
                raise ValueError(f"{name}: `{operator}` takes a list of at most {MAX_LISTED:,} values")
            try:
                wanted = build({"ne": "eq", "nin": "in"}.get(operator, operator), value)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
            if wanted is None:
                raise NotSupported(f"filters: {name}: the operator `{shown(operator)}` is not supported here.")
            yield Not(wanted) if operator in ("ne", "nin") else wanted


def _strings(operator: str, value: Any) -> list[str]:
    values = value if operator == "in" else [value]
    if not all(isinstance(one, str) for one in values):
        raise ValueError("its values must be strings")
    return list(values)


def _entity(anyone: Wanted, among: Callable[[list[str]], Wanted], operator: str, value: Any) -> Wanted | None:
    if operator not in ("eq", "in"):
        return None
    return anyone if value == labels.ANY else among(_strings(operator, value))


def _users(ids: list[str]) -> Wanted:
    return Has("subject", "in", list(map(user, ids)))


def _agents(ids: list[str]) -> Wanted:
    return AnyOf([Has("subject", "in", list(map(agent, ids))), HasMetadata(labels.AGENT, "in", ids)])


def _time(field: Field, operator: str, value: Any) -> Wanted | None:
    if operator == "in":
        spans = [_time(field, "eq", one) for one in value]
        return AnyOf([Has("id", "in", []), *filter(None, spans)])
    if operator not in ("eq", "gt", "gte", "lt", "lte"):
        return None
    shift = INSTANT if field == "expires_at" else 0 * INSTANT  # a memory expires just after its last moment
    start, end = (moment + shift for moment in span_of(value))
    since, before = partial(Has, field, "gte"), partial(Has, field, "lt")
    tests = {"gte": since(start), "gt": since(end), "lt": before(start), "lte": before(end)}
    return tests.get(operator) or AllOf([since(start), before(end)])


def _categories(operator: str, value: Any) -> Wanted | None:
    """An imported memory keeps the categories that mem0 gave it, in place of memfold's."""
    if operator in ("contains", "icontains"):
        [part] = _strings(operator, value)
        own, imported = Has("category", "icontains", part), HasMetadata(labels.CATEGORIES, "icontains", part)
    elif operator in ("eq", "in"):
        names = _strings(operator, value)
        own, imported = Has("category", "in", names), HasMetadata(labels.CATEGORIES, "holds_any", names)
    else:
        return None
    return AnyOf([imported, AllOf([own, Not(HasMetadata(labels.CATEGORIES, "present"))])])


def _keywords(operator: str, value: Any) -> Wanted | None:
    if operator not in ("eq", "contains", "icontains"):
        return None
    return Has("content", "contains" if operator == "contains" else "icontains", *_strings(operator, value))


def _memory_ids(operator: str, value: Any) -> Wanted | None:
    if operator not in ("eq", "in"):
        return None
    streams = []
    for one in _strings(operator, value):
        with suppress(ValueError):  # which no memory has
            streams.append(UUID(one))
    return Has("id", "in", streams)


def _metadata(name: str, operator: str, value: Any) -> Wanted | None:
    match operator:
        case "eq" if value == labels.ANY:
            return HasMetadata(name, "present")
        case "eq" | "in":
            return HasMetadata(name, "in", value if operator == "in" else [value])
        case "contains" if isinstance(value, str):
            return AnyOf([HasMetadata(name, "holds_any", [value]), HasMetadata(name, "holds_part", value)])
        case "contains":
            return HasMetadata(name, "holds_any", [value])
        case "icontains":
            return HasMetadata(name, "icontains", *_strings(operator, value))
        case "gt" | "gte" | "lt" | "lte":
            return HasMetadata(name, operator, value)
    return None


FIELDS: dict[str, Callable[[str, Any], Wanted | None]] = {
    "user_id": partial(_entity, Has("subject", "starts_with", user("")), _users),
    "agent_id": partial(
        _entity, AnyOf([Has("subject", "starts_with", agent("")), HasMetadata(labels.AGENT, "present")]), _agents
    ),
    "app_id": partial(_entity, HasMetadata(labels.APP, "present"), partial(HasMetadata, labels.APP, "in")),
    "run_id": partial(_entity, Has("session", "present"), partial(Has, "session", "in")),
    "created_at": partial(_time, "first_said_at"),
    "timestamp": partial(_time, "first_said_at"),
    "updated_at": partial(_time, "changed_at"),
    "expiration_date": partial(_time, "expires_at"),
    "categories": _categories,
    "keywords": _keywords,
    "memory_ids": _memory_ids,
}
