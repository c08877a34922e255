"""Recording what an extractor found in a source: once, and only while the source is unchanged."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from events.commands.scrutiny import scrutiny_of
from events.domain.decisions import Decision
from events.domain.memories.events import Retracted
from events.domain.memories.learning import Finding, Identity, Learn, decide
from events.domain.memories.model import BACKGROUND, Memory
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
CHANGES_A_STEP = 128  # findings and retractions


@dataclass(frozen=True, kw_only=True)
class Stride:
    """One step through a source's statements or messages."""

    start: int
    end: int | None  # where the next step starts, if there is one
    findings: Sequence[Finding]
    for_model: Mapping[str, int]  # the parts to distil, each with its place in the source
    gone: Collection[str]  # the parts that the source no longer has
    context: Collection[Head[Any]]  # the other batches that the findings depend on


async def record(source: Head[Any], stride: Stride, tx: Transaction) -> list[UUID] | None:
    """Log the findings, retract what rested on the parts that are gone, and queue those for the model.

    Returns the memories that changed. None if the source, its context or another worker has moved on.
    """
    if not await lock_unchanged(tx, source, ()):
        return None
    learned_seq, place = await links.learning_place(tx.conn, source)
    if learned_seq >= source.seq:
        return []
    if place != stride.start or not await _are_unchanged(tx, stride.context):
        return None
    await teach(tx, source, stride.findings, stride.gone)
    if stride.for_model:
        await undistilled.add(tx.conn, source, stride.for_model, after_seq=learned_seq)
    if stride.end is None:
        await links.set_learned_seq(tx.conn, tx.workspace, [source.stream], source.seq)
    else:
        # Once some of what it taught before is taken back, what was read then no longer counts as read.
        await links.set_learning_place(tx.conn, source, 0 if stride.gone else learned_seq, stride.end)
        await pending.postpone(tx.conn, tx.workspace, [head.stream for head in tx.appended if not head.state.live])
    return [head.stream for head in tx.appended]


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
    for link in await links.to_parts(tx.conn, tx.workspace, [(source.stream, part) for part in gone]):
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
    anchors = [*await _neighbours(tx, findings), *await _restated(tx, kind, scope, findings)]
    heads = await tx.lock_all({*repeated, *unsupported, *rivals, *anchors, *taught})
    await tx.in_proportion(
        len(findings) + len(gone), lambda: tx.apply(rule(states_of(heads), command), heads, new=kind, awaited=False)
    )
    await tx.flush()
    await pending.postpone(tx.conn, tx.workspace, [head.stream for head in tx.appended if head.state.live])


async def _neighbours(tx: Transaction, findings: Sequence[Finding]) -> list[UUID]:
    """The memories that were learned before from the messages that the findings follow, or borrow from."""
    wanted = {said for finding in findings for said in finding.neighbours}
    return [link.stream for link in await links.to_parts(tx.conn, tx.workspace, wanted)]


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


async def retract_all(tx: Transaction, sources: Collection[UUID], *, at_once: bool = False) -> None:
    """Take back all that locked sources taught, as they are deleted. If one returns, it is learned afresh.

    More than a step's worth is left to workers, unless `at_once`. Until they are done, reads leave facts out as they
    do after an edit.
    """
    found = await links.to_sources(tx.conn, tx.workspace, sources, limit=None if at_once else CHANGES_A_STEP + 1)
    is_for_now = at_once or len(found) <= CHANGES_A_STEP
    taught = dict.fromkeys((link.stream, link.source) for link in found if link.active and is_for_now)
    heads = await tx.lock_all({stream for stream, _ in taught})
    for stream, source in taught:
        if stream in heads:
            tx.add(heads[stream], Retracted(source=source), awaited=False)
    if tx.is_stored:
        await links.set_learned_seq(tx.conn, tx.workspace, sources, 0)
        await undistilled.drop(tx.conn, tx.workspace, sources)


def _identities() -> Iterator[Identity]:
    while True:
        yield Identity(uuid4(), secrets.randbits(NUMBER_BITS) or 1)
