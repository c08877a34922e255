"""Writing a whole file beside other writers."""

from typing import Annotated
from uuid import UUID

from fastapi import Response
from pydantic import ConfigDict, Field

from api import metering
from api.context import Call
from api.fields import MAX_FILE_JSON_BYTES, Content, Identifier, Label, Version
from api.v2.envelope import Body, Reply, new_router, parse_id
from api.v2.history_shapes import Located, located
from api.v2.sessions import KeyOrPersonRoute
from api.v2.shapes import ItemId, announce
from events.commands import file_merges
from events.domain.files.rules import NO_SUCH_FILE


class MergeRoute(KeyOrPersonRoute):
    max_json_bytes = 2 * MAX_FILE_JSON_BYTES  # the text and its base


router = new_router("Merging", MergeRoute)


class MergeFile(Body):
    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": ["base_version"]}, {"required": ["base_content"]}]}
    )

    id: Annotated[ItemId, Field(description="A memory file's `file_id`, or a path file's `source.id`.")]
    content: Content
    base_version: Version | None = Field(None, description="The version that `content` was made from.")
    base_content: Content | None = Field(None, description="Or the text that it was made from.")
    author: Label | None = None
    idempotency_key: Identifier | None = None


class MergedFile(Located):
    version: int
    content: str = Field(description="The text of `version`. Make the next change from this.")
    merged: bool = Field(description="It differs from the text that was sent, since others had written.")
    unchanged: bool = Field(description="The file had this text already, and got no new version.")
    task_id: UUID


@router.post("/files/merge")
@metering.writes_once
async def merge_file(call: Call, body: MergeFile, response: Response) -> Reply[MergedFile]:
    """Write a memory file or a path file, merged with what came since its base. A conflict writes nothing."""
    content = body.content.encode()
    done = await file_merges.merge(
        call.log,
        call.caller,
        parse_id(body.id, NO_SUCH_FILE),
        content,
        base_version=body.base_version,
        base_content=None if body.base_content is None else body.base_content.encode(),
        author=body.author,
        idempotency_key=body.idempotency_key,
    )
    file = done.head.state
    merged = MergedFile(
        **located(done.head.stream, done.head.kind, file.place),
        version=file.version,
        content=file.content.decode(),
        merged=file.content != content,
        unchanged=not done.changed,
        task_id=announce(response, done.head.task),
    )
    return Reply(request_id=call.request_id, data=merged)
