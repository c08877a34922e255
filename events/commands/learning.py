"""Recording what an extractor found in a source: once, and only while the source is unchanged."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from events.commands.scrutiny import scrutiny_of
from events.domain.decisions import Decision
from events.domain.memories.events import Retracted
from events.domain.memories.learning import Finding, Identity, Learn, decide
from events.domain.memories.model import BACKGROUND, Memory, Said
from events.domain.memories.restatements import Restatements
from events.domain.memories.ties import is_kept_from_replies
from events.domain.messages.model import Messages
from events.domain.model import Kind, Place
from events.domain.registry import TEACHES
from events.store import links, pending, streams, undistilled
from events.store.head import Head, states_of
from events.store.streams import Selection
from events.store.transaction import Transaction

UNSERVED_CHECKED = 200  # the latest withheld memories that a new reply is checked for, and as many deleted ones
NUMBER_BITS = 53  # what JavaScript can hold exactly


async def record(
    tx: Transaction,
    source: Head[Any],
    findings: Sequence[Finding],
    gone: Collection[str],
    context: Collection[Head[Any]] = (),
    for_model: Mapping[str, int] | None = None,
) -> bool:
    """Log the findings, retract what rested on the parts that are gone, and queue the parts `for_model`.

    False if the source has moved on, or one of the batches that were read as its `context` has.
    """
    if not await lock_unchanged(tx, source, ()):
        return False
    if (learned_seq := await links.learned_seq(tx.conn, source)) >= source.seq:
        return True
    if not await _are_unchanged(tx, context):
        return False
    await teach(tx, source, findings, gone)
    await links.set_learned_seq(tx.conn, tx.workspace, [source.stream], source.seq)
    if for_model:
        await undistilled.add(tx.conn, source, for_model, after_seq=learned_seq)
    return True


async def lock_unchanged(tx: Transaction, source: Head[Any], context: Collection[Head[Any]]) -> bool:
    if isinstance(source.state, Messages):
        await tx.take_ties_turn(source.state.place.partition, source.state.place.subject)
    now = await tx.lock(source.address)
    return now is not None and now.hash == source.hash and await _are_unchanged(tx, context)


async def _are_unchanged(tx: Transaction, heads: Collection[Head[Any]]) -> bool:
    read = await tx.reader.heads(tx.conn, tx.workspace, [one.stream for one in heads]) if heads else {}
    return all(one.stream in read and read[one.stream].hash == one.hash for one in heads)


async def teach(
    tx: Transaction,
    source: Head[Any],
    findings: Sequence[Finding],
    gone: Collection[str] = (),
    *,
    taught: Collection[UUID] = (),
    rule: Callable[[Mapping[UUID, Memory], Learn], list[Decision]] = decide,
) -> None:
    """The source is locked. `taught` are memories that the same parts taught before."""
    kind, scope = TEACHES[source.kind], source.state.place
    tx.task = source.task
    names = {(kind, replace(scope, name=finding.name)) for finding in findings}
    repeated = (await streams.holders(tx.conn, tx.workspace, names)).values()
    unsupported = defaultdict(list)
    for link in await links.to_sources(tx.conn, tx.workspace, [source.stream]) if gone else ():
        if link.active and link.part in gone:
            unsupported[link.stream].append(link.part)
    command = Learn(
        source=source.stream,
        kind=kind,
        scope=scope,
        findings=findings,
        unsupported=unsupported,
        scrutiny=await scrutiny_of(tx, kind, scope, (finding.text for finding in findings)),
        identities=_identities(),
        now=datetime.now(UTC),
    )
    rivals = (old for finding in findings for old in finding.memories)
    anchors = [*await _neighbours(tx, source, findings), *await _restated(tx, kind, scope, findings)]
    heads = await tx.lock_all({*repeated, *unsupported, *rivals, *anchors, *taught})
    tx.apply(rule(states_of(heads), command), heads, new=kind, awaited=False)
    await tx.flush()
    await pending.postpone(tx.conn, tx.workspace, [head.stream for head in tx.appended if head.state.live])


async def _neighbours(tx: Transaction, source: Head[Any], findings: Sequence[Finding]) -> list[UUID]:
    """The memories that were learned before from the messages that the findings follow, or borrow from."""
    wanted = {said for finding in findings for said in finding.neighbours}
    sources = {said.source for said in wanted} - ({source.stream} if source.seq == 1 else set())
    found = await links.to_sources(tx.conn, tx.workspace, sources) if sources else []
    return [link.stream for link in found if Said(link.source, link.part) in wanted]


async def _restated(tx: Transaction, kind: Kind, scope: Place, findings: Sequence[Finding]) -> list[UUID]:
    """The withheld and deleted memories that the replies among the findings say again."""
    if not (replies := [finding for finding in findings if finding.is_reply]):
        return []
    among = Selection.around(tx.workspace, kind, scope)
    if not (unserved := await streams.unserved(tx.conn, among, UNSERVED_CHECKED, unless_prefix=BACKGROUND)):
        return []
    memories = states_of(await tx.reader.heads(tx.conn, tx.workspace, unserved))

    def restated() -> list[UUID]:
        said = Restatements({stream: one for stream, one in memories.items() if is_kept_from_replies(one)})
        return [stream for reply in replies for stream in said.in_reply(reply.text, reply.support.said_at)]

    return await asyncio.to_thread(restated)


async def retract_all(tx: Transaction, sources: Collection[UUID]) -> None:
    """Take back all that locked sources taught, as they are deleted. If one returns, it is learned afresh."""
    found = await links.to_sources(tx.conn, tx.workspace, sources)
    taught = dict.fromkeys((link.stream, link.source) for link in found if link.active)
    heads = await tx.lock_all({stream for stream, _ in taught})
    for stream, source in taught:
        if stream in heads:
            tx.add(heads[stream], Retracted(source=source), awaited=False)
    await links.set_learned_seq(tx.conn, tx.workspace, sources, 0)
    await undistilled.drop(tx.conn, tx.workspace, sources)


def _identities() -> Iterator[Identity]:
    while True:
        yield Identity(uuid4(), secrets.randbits(NUMBER_BITS) or 1)
