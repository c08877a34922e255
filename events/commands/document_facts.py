"""Facts extracted from a document. Each is a document itself, linked to the version that said it."""

from collections.abc import Mapping
from dataclasses import replace
from uuid import UUID

from events.domain.files.model import EXTRACTED_FROM, Deleted, File
from events.domain.files.rules import Put
from events.domain.model import Kind
from events.errors import Conflict
from events.store.database import rows
from events.store.head import Head
from events.store.transaction import Transaction

MAX_A_DOCUMENT = 1000

Facts = Mapping[str, tuple[str, ...]]  # what each of a text's statements says, by the statement's digest


async def streams_of(tx: Transaction, parent: Head[File], up_to_version: int) -> list[UUID]:
    found = await rows(
        tx.conn,
        "SELECT stream, split_part(part, ':', 1) FROM links WHERE workspace = %s AND source = %s",
        (tx.workspace, parent.stream),
    )
    return [stream for stream, version in found if int(version) <= up_to_version]


async def beside(tx: Transaction, parent: Head[File]) -> list[Head[File]]:
    """Lock the facts, live or not, that still have their locked parent's entity and partition."""
    heads = await tx.lock_all(await streams_of(tx, parent, parent.state.version))
    return [head for head in heads.values() if head.state.place == replace(parent.state.place, name="")]


def check_source(parent: Head[File]) -> None:
    """Erasure follows one link, so a chain of them must not form."""
    if parent.state.links:
        raise Conflict("This document is itself an extracted fact.")


async def record(tx: Transaction, parent: Head[File], parent_id: UUID, facts: Facts) -> int:
    """Make these the live facts of a locked parent, keeping those it has already. Returns how many it then has."""
    wanted = {f"{parent.state.version}:{statement}": texts for statement, texts in facts.items()}
    kept = []
    for head in await beside(tx, parent):
        [link] = head.state.links
        if head.state.live and link.part in wanted:
            kept.append(link.part)
        elif head.state.live:
            tx.add(head, Deleted())
    new = [(part, text.encode()) for part, texts in wanted.items() if part not in kept for text in texts]
    for part, content in new:
        attributes = {
            "content_type": "text/plain",
            "tags": ["kind:fact", f"parent:{parent_id}"],
            "source": parent.state.attributes.get("source"),
            "metadata": parent.state.attributes.get("metadata", {}),
            EXTRACTED_FROM: [parent.stream.hex, part],
        }
        place = replace(parent.state.place, name="")
        tx.add(Kind.DOCUMENT, *Put(place=place, max_bytes=len(content), content=content, attributes=attributes)(None))
    return len(kept) + len(new)
