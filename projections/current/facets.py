"""What filters can match an item by. Listings and search share one `facets` column and one condition."""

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
        parameters: dict[str, Any] = {}

        def bound(value: Any) -> str:
            parameters[name := f"facet_{len(parameters)}"] = value
            return f"%({name})s"

        def as_json(value: Any) -> str:
            return bound(orjson.dumps(value).decode()) + "::jsonb"

        terms = [
            f"{test} {bound(values)}::text[]"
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
            terms.append(f"EXISTS (SELECT FROM {tags} WHERE starts_with(tag, {bound(self.tag_prefix)}))")
        for comparison, time in ((">=", self.since), ("<=", self.until)):
            if time:
                terms.append(f"facets->'created' {comparison} {as_json(time.timestamp())}")
        for name, operator, value in self._metadata_terms():
            stored, wanted = f"(facets->'metadata'->{bound(name)}::text)", as_json(value)
            if operator in COMPARISONS:
                terms.append(
                    f"jsonb_typeof({stored}) = jsonb_typeof({wanted}) AND {stored} {COMPARISONS[operator]} {wanted}"
                )
            else:
                test = {"eq": "=", "ne": "IS DISTINCT FROM", "in": "<@"}[operator]
                terms.append(f"{stored} {test} {wanted}")
        return (" AND ".join(terms), parameters) if terms else None

    def _metadata_terms(self) -> list[tuple[str, str, Any]]:
        if {} in self.metadata.values():
            raise Invalid("filter: a condition needs a value or an operator.")
        terms = [
            (name.removeprefix("metadata."), operator, value)
            for name, test in self.metadata.items()
            for operator, value in (test.items() if isinstance(test, dict) else [("eq", test)])
        ]
        if len(terms) > MAX_METADATA_TERMS:
            raise Invalid(f"filter: at most {MAX_METADATA_TERMS} conditions are allowed.")
        for name, operator, value in terms:
            if operator not in ("eq", "ne", "in", *COMPARISONS):
                raise Invalid(f"filter: {name} has an operator other than eq, ne, gt, gte, lt, lte and in.")
            values = value if isinstance(value, list) else [value]
            if isinstance(value, list) != (operator == "in") or not all(map(is_metadata_value, values)):
                raise Invalid(f"filter: {name} takes a string, number or boolean; `in` takes a list of them.")
        return terms
