"""Adding messages, and following what became of them."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field, field_validator, model_validator

from api import metering
from api.conditions import idempotency_key, replay_header
from api.context import Call, Context
from api.fields import Identifier, TimeZone
from api.mem0 import labels
from api.mem0.errors import NotSupported
from api.mem0.routing import Body, new_router
from api.mem0.times import ExpirationDate, Start
from api.messages import Turn
from api.v2.envelope import parse_id
from api.v2.memory_bodies import MAX_MESSAGE_CHARACTERS, MAX_MESSAGES, STORED_ROLES
from api.v2.shapes import announce
from events.commands import batches
from events.domain.access import Caller, Verb
from events.domain.memories.model import MAX_MEMORY_CHARACTERS
from events.domain.memories.rules import may_see
from events.domain.messages.model import LEARNED_ROLES, SPEAKING_ROLES, Message, Mode
from events.domain.messages.rules import Add
from events.domain.model import Kind, agent, subject_type, user
from events.errors import Invalid
from events.store import tasks

router = new_router()

Status = Literal["PENDING", "RUNNING", "SUCCEEDED", "FAILED"]
STATUSES: dict[tasks.Status, Status] = {
    "queued": "PENDING",
    "processing": "RUNNING",
    "succeeded": "SUCCEEDED",
    "failed": "FAILED",
}


class Mem0Message(Turn):
    """Its text is kept. Images, documents and other fields are passed over."""

    created_at: Start | None = Field(None, description="When it was said, in place of the request's `timestamp`.")

    @field_validator("content", mode="before")
    @classmethod
    def _one_block(cls, content: Any) -> Any:
        return [content] if isinstance(content, dict) else content

    @model_validator(mode="after")
    def _is_a_message(self) -> Self:
        if (self.text or self.role) and self.usual_role not in STORED_ROLES:
            raise ValueError("its role must be user, assistant, system, developer or tool")
        if len(self.text) > MAX_MESSAGE_CHARACTERS:
            raise ValueError(f"it must have at most {MAX_MESSAGE_CHARACTERS:,} characters")
        return self


class EntityIds(Body):
    user_id: Identifier | None = None
    agent_id: Identifier | None = None
    app_id: Identifier | None = None
    run_id: Identifier | None = None


class Mem0Add(EntityIds):
    messages: Annotated[list[Mem0Message], Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)]
    filters: EntityIds | None = Field(None, description="Another place for the ids.")
    metadata: labels.Metadata | None = None
    infer: bool | None = Field(None, description="If false, each message is one memory, word for word.")
    async_mode: bool | None = Field(None, description="If false, the reply waits. By default it does if `infer` is.")
    timestamp: Start | None = None
    timezone: TimeZone | None = None
    expiration_date: ExpirationDate | None = None

    @model_validator(mode="after")
    def _ids_in_one_place(self) -> Self:
        for name in labels.ENTITY_IDS:
            given = {getattr(self, name), getattr(self.filters, name, None)} - {None}
            if len(given) > 1 or labels.ANY in given:
                raise ValueError(f"{name} must have one value, and not `{labels.ANY}`")
            setattr(self, name, next(iter(given), None))
        return self

    def subject(self, caller: Caller) -> str:
        subject = user(self.user_id) if self.user_id else agent(self.agent_id) if self.agent_id else caller.subject
        if subject is None:
            raise NotSupported("user_id: a memory that belongs to nobody is not supported. Send user_id or agent_id.")
        return subject

    def command(self, subject: str) -> Add:
        mode: Mode = "chat" if subject_type(subject) == "user" else "agent"
        verbatim = self.infer is False
        ids = {labels.AGENT: self.user_id and self.agent_id, labels.APP: self.app_id}
        both_sides = verbatim or mode == "agent"
        messages = [self._message(sent) for sent in self.messages if sent.text]
        if both_sides:  # so that the other side's words never pass for the subject's own
            own = LEARNED_ROLES[mode]
            messages = [one if one.role in own else replace(one, speaker=one.speaker or one.role) for one in messages]
        if verbatim and any(len(one.content) > MAX_MEMORY_CHARACTERS for one in messages if one.role in SPEAKING_ROLES):
            raise Invalid(f"messages: with infer false, each must have at most {MAX_MEMORY_CHARACTERS:,} characters.")
        return Add(
            messages=messages,
            mode=mode,
            session=self.run_id,
            zone=self.timezone or "",
            metadata=(self.metadata or {}) | {name: value for name, value in ids.items() if value},
            memories_expire_at=self.expiration_date,
            both_sides=both_sides,
            verbatim=verbatim,
        )

    def _message(self, sent: Mem0Message) -> Message:
        role, said_at = STORED_ROLES[sent.usual_role], sent.created_at or self.timestamp
        return Message(role=role, content=sent.text, speaker=sent.name or "", said_at=said_at)


class ResultData(BaseModel):
    memory: str | None = Field(description="Null for a key that lacks the read verb.")


class Result(ResultData):
    id: UUID
    event: Literal["ADD", "NOOP"] = Field(description="`NOOP` if the subject had the memory already.")
    data: ResultData


class Outcome(BaseModel):
    status: Status
    error: str | None
    results: list[Result] = Field(description="The served memories that the messages have taught so far.")
    withheld_count: int = Field(description="How many more they taught, which are withheld.")


class Mem0Added(Outcome):
    message: str
    event_id: UUID


class Mem0Event(Outcome):
    id: UUID
    event_type: Literal["ADD", "CHANGE"]
    payload: dict[str, Any] = Field(description="Always empty: raw messages are given to no key.")
    metadata: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    completed_at: datetime | None
    latency: float | None = Field(description="In milliseconds.")


async def _outcome(call: Context, task: tasks.Task) -> Outcome:
    taught = (await batches.taught(call.log.db, [task])).get(task.id) or batches.Taught([], 0)
    heads, _ = await call.log.sound_heads(task.workspace, taught.served)
    results = []
    for head in (heads[stream] for stream in taught.served if stream in heads):
        if may_see(call.caller, memory := head.state):
            text = memory.trust.shown(memory.content, call.caller) if Verb.READ in call.caller.verbs else None
            is_new = bool(memory.supports) and memory.supports[0].source == task.stream
            event: Literal["ADD", "NOOP"] = "ADD" if is_new else "NOOP"
            results.append(Result(id=head.stream, event=event, memory=text, data=ResultData(memory=text)))
    status = STATUSES[task.status]
    return Outcome(status=status, error=task.error, results=results, withheld_count=taught.withheld_count)


@router.post("/v3/memories/add/")
@metering.writes_once
async def mem0_add(request: Request, call: Call, body: Mem0Add, response: Response) -> Mem0Added:
    """Store messages. Memories are learned from them in the background: follow the event."""
    subject = body.subject(call.caller)
    command = body.command(subject)
    stored = await batches.add(call.log, call.caller, subject, command, idempotency_key=idempotency_key(request))
    response.headers.update(replay_header(stored.replayed))
    outcome = Outcome(status=STATUSES[stored.status], error=None, results=[], withheld_count=0)
    if command.verbatim if body.async_mode is None else not body.async_mode:
        task = await tasks.wait(call.log.db, call.log.news, call.caller, stored.task, tasks.MAX_WAIT_SECONDS)
        outcome = await _outcome(call, task)
    message = "The messages are stored. " + {
        "SUCCEEDED": "What they taught is searchable.",
        "FAILED": "Learning from them failed.",
    }.get(outcome.status, "Memories are being learned from them.")
    return Mem0Added(**dict(outcome), message=message, event_id=announce(response, stored.task))


@router.get("/v1/event/{event_id}/")
async def mem0_event(
    call: Call, event_id: str, wait: Annotated[float, Query(ge=0, le=tasks.MAX_WAIT_SECONDS)] = 0
) -> Mem0Event:
    """An event is a task. `wait` holds the reply until it ends."""
    task = await tasks.wait(call.log.db, call.log.news, call.caller, parse_id(event_id, "There is no such task."), wait)
    return Mem0Event(
        **dict(await _outcome(call, task)),
        id=task.id,
        event_type="ADD" if task.kind == Kind.BATCH else "CHANGE",
        payload={},
        metadata={},
        created_at=task.created_at,
        updated_at=task.finished_at or task.created_at,
        completed_at=task.finished_at,
        latency=(task.finished_at - task.created_at).total_seconds() * 1000 if task.finished_at else None,
    )
