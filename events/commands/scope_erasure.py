"""Erasing what is in a subject or a partition, and what documents said while they were there."""

from functools import partial

from events.commands import originals
from events.commands.erasure import erase, erase_all, erase_before
from events.domain.files.document_rules import extracted_at
from events.domain.model import Actor, ById, Kind
from events.store import shredding
from events.store.log import Log
from events.store.shredding import Departure
from events.store.streams import Selection
from events.store.transaction import Transaction


async def erase_scope(log: Log, actor: Actor, scope: Selection) -> None:
    await erase_all(log, actor, scope)
    async with log.db.connection() as conn:
        departures = await shredding.departures(conn, scope)
    for departure in departures:
        await log.transact(scope.workspace, actor, partial(_erase_past, departure))


async def _erase_past(departure: Departure, tx: Transaction) -> None:
    if not (head := await tx.lock(ById(tx.workspace, Kind.DOCUMENT, departure.stream))):
        return
    for link in head.state.links:
        # Version 0.1 moved a fact along with its document even if the text that it came from stayed behind.
        if extracted_at(link.part) < await shredding.version_after(tx, link.source, departure.task):
            await erase(tx, [head.stream])
            return
    if departure.seq > head.base_seq:
        await erase_before(tx, await originals.keep(tx, head, departure.seq), departure.seq)
