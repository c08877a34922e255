"""What filters can match an item by. Listings and search share one `facets` column and one condition."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import orjson

from events.domain.files.documents import is_metadata_value
from events.errors import Invalid
from events.store.head import Head
from projections.kinds.registry import VIEWS

Condition = tuple[str, dict[str, Any]]

COMPARISONS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
MAX_METADATA_TERMS = 32


def facets_of(head: Head[Any]) -> dict[str, Any]:
    return VIEWS[head.kind].facets(head)


class Terms:
    """The parts of a condition, and their parameters."""

    def __init__(self) -> None:
        self.terms: list[str] = []
        self.parameters: dict[str, Any] = {}

    def bound(self, value: Any) -> str:
        self.parameters[name := f"facet_{len(self.parameters)}"] = value
        return f"%({name})s"

    def as_json(self, value: Any) -> str:
        return self.bound(orjson.dumps(value).decode()) + "::jsonb"

    def between(self, time: str, since: datetime | None, until: datetime | None) -> None:
        for comparison, limit in ((">=", since), ("<=", until)):
            if limit:
                self.terms.append(f"{time} {comparison} {self.as_json(limit.timestamp())}")

    def of_metadata(self, source: str, tests: Sequence[tuple[Any, ...]]) -> list[str]:
        terms = []
        for name, operator, value in tests:
            stored, wanted = f"({source}->{self.bound(name)}::text)", self.as_json(value)
            if operator in COMPARISONS:
                terms.append(
                    f"jsonb_typeof({stored}) = jsonb_typeof({wanted}) AND {stored} {COMPARISONS[operator]} {wanted}"
                )
            else:
                test = {"eq": "=", "ne": "IS DISTINCT FROM", "in": "<@"}[operator]
                terms.append(f"{stored} {test} {wanted}")
        return terms

    @property
    def condition(self) -> Condition | None:
        return (" AND ".join(self.terms), self.parameters) if self.terms else None


@dataclass(frozen=True, kw_only=True)
class DocumentFilter:
    tags: list[str] = field(default_factory=list)
    any_tags: list[str] = field(default_factory=list)
    tag_prefix: str | None = None
    content_types: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    since: datetime | None = None
    until: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict)  # name to a value, or to operators and values

    def condition(self) -> Condition | None:
        where = Terms()
        where.terms += [
            f"{test} {where.bound(values)}::text[]"
            for test, values in (
                ("facets->'tags' ?&", self.tags),
                ("facets->'tags' ?|", self.any_tags),
                ("facets->'content_type' ?|", self.content_types),
                ("facets->'source' ?|", self.sources),
            )
            if values
        ]
        if self.tag_prefix:
            tags = "jsonb_array_elements_text(facets->'tags') tag"
            where.terms.append(f"EXISTS (SELECT FROM {tags} WHERE starts_with(tag, {where.bound(self.tag_prefix)}))")
        where.between("facets->'created'", self.since, self.until)
        tests = [(name.removeprefix("metadata."), *test) for name, *test in _metadata_tests(self.metadata, "filter")]
        where.terms += where.of_metadata("facets->'metadata'", tests)
        return where.condition


@dataclass(frozen=True, kw_only=True)
class MemoryFilter:
    """An item of another kind matches by its own time and metadata, if it has them."""

    session: str | None = None
    category: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict)  # as a document's; of any one time that it was said

    def condition(self, time: str = "coalesce(facets->'said', facets->'created')") -> Condition | None:
        where = Terms()
        if self.session is not None:
            where.terms.append(f"facets->'sessions' ? {where.bound(self.session)}")
        if self.category is not None:
            where.terms.append(f"facets->>'category' = {where.bound(self.category)}")
        where.between(time, self.since, self.until)
        if tests := where.of_metadata("said_with", _metadata_tests(self.metadata, "metadata")):
            each = "jsonb_array_elements(coalesce(facets->'said_with', jsonb_build_array(facets->'metadata')))"
            where.terms.append(f"EXISTS (SELECT FROM {each} said_with WHERE {' AND '.join(tests)})")
        return where.condition


def _metadata_tests(metadata: dict[str, Any], field: str) -> list[tuple[str, str, Any]]:
    if {} in metadata.values():
        raise Invalid(f"{field}: a condition needs a value or an operator.")
    tests = [
        (name, operator, value)
        for name, test in metadata.items()
        for operator, value in (test.items() if isinstance(test, dict) else [("eq", test)])
    ]
    if len(tests) > MAX_METADATA_TERMS:
        raise Invalid(f"{field}: at most {MAX_METADATA_TERMS} conditions are allowed.")
    for name, operator, value in tests:
        if operator not in ("eq", "ne", "in", *COMPARISONS):
            raise Invalid(f"{field}: {name} has an operator other than eq, ne, gt, gte, lt, lte and in.")
        values = value if isinstance(value, list) else [value]
        if isinstance(value, list) != (operator == "in") or not all(map(is_metadata_value, values)):
            raise Invalid(f"{field}: {name} takes a string, number or boolean; `in` takes a list of them.")
    return tests
