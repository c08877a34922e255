"""Writing a whole memory file or path file, merged with what others wrote since it was read."""

import asyncio
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.files.merging import Merge, MergeConflict, check_text
from events.domain.files.model import File
from events.domain.files.rules import NO_SUCH_FILE
from events.domain.model import ById, Kind
from events.errors import Invalid, NotFound
from events.identity import audit
from events.store.head import Head
from events.store.idempotency import Idempotency
from events.store.log import Log
from events.store.past import Past
from events.store.streams import Selection
from events.store.transaction import Outcome, Transaction

KINDS = (Kind.MEMORY_FILE, Kind.PATH_FILE)


async def merge(
    log: Log,
    caller: Caller,
    file: UUID,
    content: bytes,
    *,
    base_version: int | None = None,
    base_content: bytes | None = None,
    author: str | None = None,
    idempotency_key: str | None = None,
) -> Outcome[File]:
    """The file goes by its id, so that the write follows a move and never reaches another file of the same name."""
    if (base_version is None) == (base_content is None):
        raise Invalid("base_version: say what the text started from, with either base_version or base_content.")
    caller.require_write(Verb.WRITE)
    caller.require(Verb.READ)  # the reply holds what others wrote
    found = await log.find(Selection.writable(caller, streams=[file], kinds=KINDS))
    if not found:
        raise NotFound(NO_SUCH_FILE)
    address = ById(caller.workspace, found[0].kind, file)
    check_text(address.kind, content, "content")
    check_text(address.kind, base_content or b"", "base_content")
    request = ["merge", base_version, len(content), author]
    texts = content + (base_content or b"")
    idempotency = Idempotency.of(idempotency_key, [address.kind, file], request, texts, caller=caller)

    async def work(tx: Transaction) -> Outcome[File] | MergeConflict:
        head = await tx.lock(address)
        if head is None:
            raise NotFound(NO_SUCH_FILE)
        try:
            outcome = await tx.repeated(idempotency) or await write(tx, head)
        except MergeConflict as conflict:
            await audit.record_read(tx.conn, caller, [(head, head.state.version)])
            return conflict  # not raised, so that the note of the read commits
        await audit.record_read(tx.conn, caller, [(outcome.head, outcome.head.state.version)])
        return outcome

    async def write(tx: Transaction, head: Head[File]) -> Outcome[File]:
        if not head.state.live:
            raise NotFound("The file has been deleted. Restore it to write to it.")
        base = base_content
        if base is None:
            base = (await Past(tx.conn, tx.reader, caller).moment(head, version=base_version)).state.content
        command = Merge(kind=head.kind, base=base, content=content, author=author)
        if events := await asyncio.to_thread(command, head.state):
            return Outcome(tx.add(head, *events, idempotency=idempotency), changed=True)
        return await tx.unchanged(head, idempotency)

    result = await log.transact(address.workspace, caller.actor, work)
    if isinstance(result, MergeConflict):
        raise result
    return result
