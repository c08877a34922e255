"""The routes that span a workspace's documents: partitions, the access audit and status."""

from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from fastapi import Query, Request, Response
from pydantic import AwareDatetime
from typing_extensions import TypedDict

from api.bodies import json_reply
from api.context import Call
from api.fields import MAX_INTEGER, Identifier
from api.memory_files.scope import new_router
from events.commands.documents import erase_partition
from events.identity import audit
from events.store.audit_trail import Action
from projections.current import documents

router = new_router("/v1", "Documents")


class PartitionCount(TypedDict):
    id: str
    document_count: int


class PartitionWarning(TypedDict):
    kind: Literal["single_document", "near_duplicate"]
    partitions: list[str]
    detail: str


class PartitionList(TypedDict):
    partitions: list[PartitionCount]
    count: int
    warnings: list[PartitionWarning]


class PartitionDeleted(TypedDict):
    status: Literal["deleted"]
    partition: str
    documents_deleted: int
    task_id: UUID


class AccessRecord(TypedDict):
    at: datetime
    actor: str
    action: Action
    resource: str
    doc_id: UUID
    outcome: Literal["ok", "denied"]
    source: Literal["access"]


class AccessList(TypedDict):
    records: list[AccessRecord]
    total: int


class NodeStatus(TypedDict):
    documents: int
    vectors: int
    version: str


@router.get("/partitions", response_model=PartitionList)
async def list_partitions(call: Call) -> Response:
    """The named partitions that hold active documents, and those that may be slips."""
    counts = await documents.partitions(call.log, call.caller)
    warnings: list[PartitionWarning] = [
        {"kind": "single_document", "partitions": [name], "detail": "It holds only one document."}
        for name, count in counts.items()
        if count == 1
    ]
    warnings += [
        {"kind": "near_duplicate", "partitions": group, "detail": "They differ only in case, spaces or punctuation."}
        for group in documents.lookalikes(counts)
    ]
    body: PartitionList = {
        "partitions": [{"id": name, "document_count": count} for name, count in counts.items()],
        "count": len(counts),
        "warnings": warnings,
    }
    return json_reply(body)


@router.delete("/partitions/{partition_id:rest}", response_model=PartitionDeleted)
async def delete_partition(call: Call, partition_id: Identifier) -> Response:
    """Erase the partition's documents and memory files, deleted ones too."""
    count, task = await erase_partition(call.log, call.caller, partition_id)
    body: PartitionDeleted = {
        "status": "deleted",
        "partition": partition_id,
        "documents_deleted": count,
        "task_id": task,
    }
    return json_reply(body, headers={"X-Task-Id": str(task)})


@router.get("/audit/access", response_model=AccessList)
async def list_accesses(
    call: Call,
    actor: Identifier | None = None,
    resource: Identifier | None = None,
    action: Literal["read", "search_hit", "denied", "admin_bypass"] | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=MAX_INTEGER)] = 0,
) -> Response:
    """Who was shown which document while the workspace's `audit_access` policy was on, newest first."""
    found, total = await audit.accesses(
        call.log.db,
        call.caller,
        actor=actor,
        resource=resource,
        action=action,
        since=since,
        until=until,
        offset=offset,
        limit=limit,
    )
    records: list[AccessRecord] = [
        {
            "at": access.at,
            "actor": access.actor,
            "action": access.action,
            "resource": access.resource,
            "doc_id": access.doc_id,
            "outcome": "denied" if access.action == "denied" else "ok",
            "source": "access",
        }
        for access in found
    ]
    return json_reply({"records": records, "total": total})


@router.get("/status", response_model=NodeStatus)
async def node_status(request: Request, call: Call) -> Response:
    """Counts of what the key may read."""
    count, vectors = await documents.totals(call.log, call.caller)
    body: NodeStatus = {"documents": count, "vectors": vectors, "version": request.app.version}
    return json_reply(body)
