"""What every route of this API shares: its route class, spaces, labels and paging."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends, Header, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from api.bodies import json_reply
from api.context import Call, Context
from api.fields import MAX_FILE_JSON_BYTES, MAX_INTEGER, Identifier, Label, Storable, Text
from api.path_files.errors import RESPONSES
from api.routing import V1Route
from events.commands.source import Wanted
from events.commands.space import Space
from events.errors import Invalid

MAX_LABELS = 20
MAX_VALUES = 100  # of one label in a filter

LabelValue = Annotated[str, Field(max_length=256), Storable]
Labels = Annotated[dict[Label, LabelValue], Field(max_length=MAX_LABELS)]
LabelFilter = Annotated[
    dict[Label, LabelValue | Annotated[list[LabelValue], Field(min_length=1, max_length=MAX_VALUES)]],
    Field(max_length=MAX_LABELS, description="Every name must match; a list stands for any one of its values."),
]
Limit = Annotated[int, Query(ge=1, le=200)]
Cursor = Annotated[int, Query(ge=0, le=MAX_INTEGER, description="How many to skip: the last page's `next`.")]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    space: str | None = Field(None, description="Overrides X-Geniffy-Space.")


class Route(V1Route):
    max_json_bytes = MAX_FILE_JSON_BYTES
    repeatable = frozenset({"label"})


def new_router(tag: str) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], route_class=Route, responses=RESPONSES)


@dataclass(frozen=True)
class SpaceChoice:
    call: Context
    name: str | None
    entity: str | None

    def space(self, *overrides: str | None) -> Space:
        """The first space that is named: by the body, the query or the header. With none, the key's own."""
        name = next((name for name in (*overrides, self.name) if name is not None), None)
        log, caller = self.call.log, self.call.caller
        if self.entity is None:
            return Space.named(log, caller, name)
        if name is not None:
            raise Invalid("entity_id: send it or a space, not both.")
        return Space(log, caller, caller.subject_named(self.entity), caller.own_partition)


async def _choice(
    call: Call,
    space: Annotated[str | None, Query(description="Overrides X-Geniffy-Space.")] = None,
    x_geniffy_space: Annotated[str | None, Header(description="One of your users.")] = None,
    entity_id: Annotated[Identifier | None, Query(description="In place of a space, for any user's id.")] = None,
) -> SpaceChoice:
    return SpaceChoice(call, x_geniffy_space if space is None else space, entity_id)


Scope = Annotated[SpaceChoice, Depends(_choice)]


async def _wanted(
    label: Annotated[
        list[Text] | None, Query(max_length=MAX_VALUES, description="`name:value`. Repeat it for more.")
    ] = None,
) -> Wanted:
    wanted: dict[str, list[str]] = {}
    for name, colon, value in (pair.partition(":") for pair in label or ()):
        if not (name and colon):
            raise Invalid("label: write it as name:value.")
        wanted.setdefault(name, []).append(value)
    return wanted


LabelQuery = Annotated[Wanted, Depends(_wanted)]


def written(
    body: Mapping[str, Any], task: UUID, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return json_reply({**body, "task_id": task}, status, {**(headers or {}), "X-Task-Id": str(task)})
