"""The query parameters that search and the document listing share."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field

from api.bodies import parse_json
from api.fields import Identifier, Storable, storable
from events.errors import Invalid
from projections.current.facets import DocumentFilter

Joined = Annotated[str, Field(max_length=4096, description="Comma-separated."), Storable]


def split(joined: str | None) -> list[str]:
    return [value for part in (joined or "").split(",") if (value := part.strip())]


def json_object(text: str, field: str) -> dict[str, object]:
    """A query parameter that holds a JSON object, all of whose strings can be stored."""
    parsed = parse_json(text, field)
    if not isinstance(parsed, dict):
        raise Invalid(f"{field}: it must be a JSON object.")
    waiting: list[object] = [parsed]
    while waiting:
        match waiting.pop():
            case dict() as entries:
                waiting += [*entries, *entries.values()]
            case list() as items:
                waiting += items
            case str() as string:
                try:
                    storable(string)
                except ValueError as error:
                    raise Invalid(f"{field}: {error}.") from None
    return parsed


class Filters(BaseModel):
    entity_id: Identifier | None = None
    partition: Identifier | None = None
    kind: Identifier | None = Field(None, description="Short for the tag `kind:<kind>`.")
    tags: Joined | None = None
    any_tags: Joined | None = None
    tag_prefix: Identifier | None = Field(None, description="`memfile:a` is the memory files named `a...`.")
    content_type: Joined | None = None
    source: Joined | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    last_n_days: Annotated[int, Field(ge=1, le=36500)] | None = None
    filter: Annotated[str, Field(max_length=8192, description="JSON conditions on metadata.")] | None = None

    def documents(self) -> DocumentFilter:
        if self.since and self.last_n_days:
            raise Invalid("since and last_n_days cannot be used together.")
        return DocumentFilter(
            tags=split(self.tags) + ([f"kind:{self.kind}"] if self.kind else []),
            any_tags=split(self.any_tags),
            tag_prefix=self.tag_prefix,
            content_types=split(self.content_type),
            sources=split(self.source),
            since=datetime.now(UTC) - timedelta(days=self.last_n_days) if self.last_n_days else self.since,
            until=self.until,
            metadata=json_object(self.filter, "filter") if self.filter else {},
        )
