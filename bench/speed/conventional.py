"""The usual design, as a baseline: lock the file's row, rewrite it, copy it to a history table.

All else is memfold's own code: web stack, authentication, validation, request log, section edit, outline, hash
and reply. It has no encryption, hash chain, tasks or feed, which is in its favour.
"""

import sys
from datetime import UTC, datetime
from typing import Any

from blake3 import blake3
from fastapi import Request, Response

import api.app
from api.bodies import json_reply
from api.conditions import etag, precondition
from api.context import Call
from api.express import express
from api.memory_files.scope import Entity, Partition, new_router
from api.memory_files.writes import Author, Edit
from events.domain.files.memory_files import check_name
from events.text.markdown.edits import append_section
from events.text.markdown.outline import Outline
from memfold import cli

COMMAND = [sys.executable, "-P", "-m", "bench.speed.conventional", "api", "--port", "0"]
TABLES = """
CREATE TABLE plain_files (
    workspace uuid, entity text, name text, id uuid NOT NULL DEFAULT gen_random_uuid(), version integer NOT NULL,
    content bytea NOT NULL, hash bytea, author text, principal text, created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz, PRIMARY KEY (workspace, entity, name));
CREATE TABLE plain_history (
    id uuid, version integer, content bytea NOT NULL, hash bytea, author text, principal text, at timestamptz,
    PRIMARY KEY (id, version))
"""
FILE = "workspace = %(workspace)s AND entity = %(entity)s AND name = %(name)s"
# One statement, in which the history takes the content as the update has already compressed it.
REWRITE = f"""
WITH new AS (
    UPDATE plain_files SET version = version + 1, content = %(content)b, hash = %(hash)b, author = %(author)s,
        principal = %(principal)s, updated_at = %(at)s
    WHERE {FILE} RETURNING id, version, content, hash, author, principal, updated_at)
INSERT INTO plain_history SELECT * FROM new
"""

router = new_router("/v1/memory/files")


@router.patch("/{name}")
@express
async def edit_file(
    request: Request,
    call: Call,
    name: str,
    edit: Edit,
    entity_id: Entity,
    partition: Partition = None,
    author: Author = None,
) -> Response:
    check_name(name)
    precondition(request)
    call.caller.require_write()
    file: dict[str, Any] = {"workspace": call.caller.workspace, "entity": entity_id, "name": name}
    async with call.log.db.connection() as conn, conn.transaction():
        query = f"SELECT id, version, content, created_at FROM plain_files WHERE {FILE} FOR UPDATE"
        [(file_id, version, old, created_at)] = await (await conn.execute(query, file, binary=True)).fetchall()
        outline = Outline.of(old)
        change = append_section(old, outline, edit.section or "", edit.content.encode(), level=edit.level, create=True)
        new = change.splice.apply(old)
        digest, now, principal = blake3(new).digest(), datetime.now(UTC), call.caller.actor.principal
        values = {"content": new, "hash": digest, "author": author, "principal": principal, "at": now}
        await conn.execute(REWRITE, file | values)
    outline = outline.after(old, change.splice, new)
    section = outline.at(change.heading_offset or 0)
    body = {
        "entity_id": entity_id,
        "partition": partition,
        "name": name,
        "file_id": file_id,
        "version": version + 1,
        "bytes": len(new),
        "content_hash": f"blake3:{digest.hex()}",
        "author": author,
        "principal": principal,
        "op": edit.op,
        "created_at": created_at,
        "updated_at": now,
        "section": section.describe() if section else None,
        "sections": outline.as_json(),
    }
    return json_reply(body, headers=etag(version + 1))


if __name__ == "__main__":
    api.app.ROUTER_MODULES = (__name__, *api.app.ROUTER_MODULES)  # its route comes first, in place of memfold's
    cli.main()
