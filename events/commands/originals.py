"""A document's uploaded file, which is in one event of its stream and in no state."""

from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from events.domain.files.model import File, Uploaded
from events.domain.files.originals import Original
from events.domain.model import Actor
from events.store.database import Connection
from events.store.head import Head
from events.store.reader import Reader
from events.store.transaction import Transaction


class Upload(NamedTuple):
    data: bytes
    sender: Actor


async def find(conn: Connection, reader: Reader, head: Head[File], original: Original | None) -> Upload | None:
    async with aclosing(reader.of_type(conn, head, Uploaded.type)) as uploads:
        async for envelope, event in uploads:
            if isinstance(event, Uploaded) and Original.named_in(event.attributes) == original:
                return Upload(event.data, Actor(envelope.principal, envelope.key_id))
    return None


async def keep(tx: Transaction, head: Head[File], seq: int) -> Head[File]:
    """Log a locked document's present file once more, if erasing its events up to `seq` would take it.

    An earlier version's file is not kept: at the end of the stream, it would outlast that version's erasure.
    """
    for attributes in filter(None, (head.state.attributes, head.state.upload)):
        original = Original.named_in(attributes)
        if original and (upload := await find(tx.conn, tx.reader, replace(head, seq=seq), original)):
            head = tx.add(head, Uploaded(data=upload.data, attributes=attributes, again=True), awaited=False)
    return head
