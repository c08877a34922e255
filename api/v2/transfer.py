"""Erasing a subject, and exporting and importing a workspace."""

from typing import Self

from fastapi import Request, Response
from pydantic import ConfigDict, Field, model_validator

from api import metering
from api.conditions import replay_header
from api.context import Call
from api.downloads import JSON_LINES, ExportDownload
from api.fields import Identifier
from api.v2.envelope import Reply, new_router
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import STRING, OneSubject, Written, announce, having
from events.commands import subject_erasure
from events.domain.model import Kind
from events.transfer import exporter, importer

router = new_router("Leaving", KeyOrPersonRoute)

EXPORT_FILE = {"content": {JSON_LINES: {"schema": {"type": "string", "format": "binary"}}}}


class Export(OneSubject):
    partition: Identifier | None = Field(None, description="Only this one. By default, all that the caller reaches.")


class EraseSubject(Export):
    model_config = ConfigDict(json_schema_extra={"oneOf": [having(user_id=STRING), having(agent_id=STRING)]})

    idempotency_key: Identifier | None = Field(None, description="A repeat spares what was written after the erasure.")

    @model_validator(mode="after")
    def _at_least_one(self) -> Self:
        if self.subject is None:
            raise ValueError("send user_id or agent_id")
        return self


class SubjectErased(Written):
    erased: dict[Kind, int] = Field(description="How many items of each kind. A key is not told of withheld ones.")


class Imported(Written):
    items: dict[Kind, int] = Field(description="How many of each kind.")
    verdicts_dropped: int = Field(description="The approvals and rejections that a key's import left out.")


@router.post("/subjects/erase")
async def erase_subject(call: Call, body: EraseSubject, response: Response) -> Reply[SubjectErased]:
    """Hard-delete all that one subject has, in every API. It answers once all of it is gone."""
    assert body.subject is not None
    done = await subject_erasure.erase_subject(
        call.log, call.caller.within(body.partition), body.subject, idempotency_key=body.idempotency_key
    )
    response.headers.update(replay_header(done.replayed))
    erased = SubjectErased(erased=done.counts, task_id=announce(response, done.task))
    return Reply(request_id=call.request_id, data=erased)


@router.post("/workspace/export", response_class=Response, responses={200: EXPORT_FILE})
async def export_workspace(call: Call, body: Export | None = None) -> Response:
    """Everything, or all that one subject has, as JSON Lines. A whole file ends with a line whose `record` is `end`.

    Only a signed-in person's export is complete: a key's leaves out what is withheld, pending, a raw message or
    the text of a note.
    """
    body = body or Export()
    return await ExportDownload.of(exporter.export(call.log, call.caller.within(body.partition), body.subject))


@router.post("/workspace/import", openapi_extra={"requestBody": {"required": True, **EXPORT_FILE}})
@metering.writes
async def import_workspace(call: Call, request: Request, response: Response) -> Reply[Imported]:
    """Read an export, sent as the body, into this empty workspace: all of it or none.

    Only a signed-in person imports verdicts: what a key imports is screened, and unverified.
    """
    size = int(request.headers.get("content-length", 0))
    done = await importer.import_upload(call.log, call.caller, request.stream(), size)
    imported = Imported(
        items=done.counts, verdicts_dropped=done.verdicts_dropped, task_id=announce(response, done.task)
    )
    return Reply(request_id=call.request_id, data=imported)
