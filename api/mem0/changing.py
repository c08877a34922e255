"""Updating and deleting memories. Every delete here is soft."""

import ast
import json
from dataclasses import replace
from typing import Annotated, Any
from uuid import UUID

from fastapi import Query
from pydantic import BaseModel, Field

from api import metering
from api.bodies import parse_json
from api.context import Call, Context
from api.errors import InvalidJson
from api.fields import Identifier, Storable
from api.mem0 import filters as mem0_filters
from api.mem0 import labels
from api.mem0.entities import batches_of
from api.mem0.routing import Body, new_router
from api.mem0.shapes import Mem0Memory, Mem0Text, Notice, Removal
from api.mem0.times import ExpirationDate
from api.v2.envelope import parse_id
from api.v2.shapes import ItemId
from events.commands import batch_removals, memory_reads, memory_sets
from events.commands.memory_sets import Change
from events.domain.access import Verb
from events.domain.expiry import Expiry
from events.domain.memories.model import MAX_MEMORY_CHARACTERS
from events.domain.memories.rules import NO_SUCH_MEMORY, may_see
from events.errors import Invalid
from projections.current import memory_conditions
from projections.current.memory_conditions import Matched

router = new_router()

MAX_BATCH = 1000

Written = Annotated[str | None, Query(max_length=10_000, description="An object, in JSON or as Python writes it.")]


class Mem0Update(Body):
    text: Annotated[str, Field(min_length=1, max_length=MAX_MEMORY_CHARACTERS), Storable] | None = None
    metadata: labels.Metadata | None = Field(None, description="Names that it lacks keep their values.")
    expiration_date: ExpirationDate | None = Field(None, description="Null takes the expiry away.")

    def change(self, memory_id: str) -> Change:
        expiry: Expiry | None = None
        if "expiration_date" in self.model_fields_set:
            expiry = self.expiration_date or "never"
        if (self.text, self.metadata, expiry) == (None, None, None):
            raise Invalid("text: send it, or metadata, or expiration_date.")
        stream = parse_id(memory_id, NO_SUCH_MEMORY)
        return Change(stream=stream, content=self.text, metadata=self.metadata, expiry=expiry)


class Named(Body):
    memory_id: ItemId


class NamedUpdate(Mem0Update, Named):
    pass


class Mem0Updates(Body):
    memories: Annotated[list[NamedUpdate], Field(min_length=1, max_length=MAX_BATCH, fail_fast=True)]


class Mem0Deletes(Body):
    memories: Annotated[list[Named], Field(min_length=1, max_length=MAX_BATCH, fail_fast=True)]


class Mem0Updated(BaseModel):
    id: UUID


class Mem0Deleted(Notice):
    cascade_count: int = Field(description="How many memories that it had superseded went with it.")


@router.put("/v1/memories/{memory_id}/")
@metering.writes
async def mem0_update(call: Call, memory_id: str, body: Mem0Update) -> Mem0Memory | Mem0Text | Mem0Updated:
    """A new text is a new, unverified version. A key that may not read the memory gets only what it sent."""
    [head] = await memory_sets.change_all(call.log, call.caller, [body.change(memory_id)])
    memory = head.state
    if Verb.READ in call.caller.verbs and may_see(call.caller, memory):
        return Mem0Memory.shown(Matched.of(head), call.caller)
    if body.text is None:
        return Mem0Updated(id=head.stream)
    return Mem0Text(id=head.stream, memory=memory.trust.shown(memory.content, call.caller))


@router.put("/v1/batch/")
@metering.writes
async def mem0_update_many(call: Call, body: Mem0Updates) -> Notice:
    """All of them, or none."""
    await memory_sets.change_all(call.log, call.caller, [one.change(one.memory_id) for one in body.memories])
    return Notice(message=f"Memories updated: {len(body.memories)}.")


@router.delete("/v1/memories/{memory_id}/")
async def mem0_delete(call: Call, memory_id: str, delete_linked: bool = False) -> Mem0Deleted:
    call.caller.require_delete(hard=False)
    stream = parse_id(memory_id, NO_SUCH_MEMORY)
    older = await memory_reads.lineage(call.log, call.caller, stream) if delete_linked else []
    await memory_sets.delete_all(call.log, call.caller, [stream, *older])
    return Mem0Deleted(message="The memory is deleted.", cascade_count=len(older))


@router.delete("/v1/batch/")
async def mem0_delete_many(call: Call, body: Mem0Deletes) -> Notice:
    """All of them, or none."""
    call.caller.require_delete(hard=False)
    streams = {parse_id(one.memory_id, NO_SUCH_MEMORY) for one in body.memories}
    await memory_sets.delete_all(call.log, call.caller, streams)
    return Notice(message=f"Memories deleted: {len(streams)}.")


@router.delete("/v1/memories/")
async def mem0_delete_all(
    call: Call,
    user_id: Identifier | None = None,
    agent_id: Identifier | None = None,
    app_id: Identifier | None = None,
    run_id: Identifier | None = None,
    metadata: Written = None,
    filters: Written = None,
) -> Removal:
    """By ids alone, it deletes the messages, and so what only they taught. Otherwise, the memories that match."""
    call.caller.require_delete(hard=False)
    ids = {
        name: value for name, value in zip(labels.ENTITY_IDS, (user_id, agent_id, app_id, run_id), strict=True) if value
    }
    more = _object_in(filters, "filters") if filters is not None else {}
    if more.keys() <= {*labels.ENTITY_IDS} - ids.keys() and all(one and isinstance(one, str) for one in more.values()):
        ids, more = ids | more, {}
    conditions = [more, {"metadata": _object_in(metadata, "metadata")} if metadata is not None else {}]
    if not (ids or more):
        raise Invalid(f"user_id: {mem0_filters.NEEDS_ENTITY}")
    await _delete_matching(call, ids, conditions)
    task = await batch_removals.finished_task(call.log, call.caller)
    return Removal(message="The memories are deleted.", event_id=task)


async def _delete_matching(call: Context, ids: dict[str, str], conditions: list[dict[str, Any]]) -> None:
    wanted = mem0_filters.parse(ids, call.caller, *conditions)
    finder = call.caller
    if not any(conditions):
        await batch_removals.delete(call.log, call.caller, batches_of(ids))
        # A corrected memory can outlive its messages. Finding it by ids alone tells the key nothing.
        finder = replace(finder, verbs=frozenset({Verb.READ}))
    found = await memory_conditions.matching(call.log, finder, wanted)
    await memory_sets.delete_found(call.log, call.caller, list(found))


def _object_in(text: str, field: str) -> dict[str, Any]:
    """The Python client puts a dict into the query with `str`."""
    try:
        value = parse_json(text, field)
    except InvalidJson:
        try:
            value = parse_json(json.dumps(ast.literal_eval(text)), field)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = None
    if not (isinstance(value, dict) and value):
        raise Invalid(f"{field}: it must be a JSON object that is not empty.")
    return value
