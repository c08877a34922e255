"""Recording what an extractor found in a source: once, and only while the source is unchanged."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from events.commands.scrutiny import scrutiny_of
from events.domain.memories.learning import Finding, Identity, Learn, decide
from events.domain.memories.model import Retracted
from events.domain.registry import TEACHES
from events.store import links, pending, streams
from events.store.head import Head, states_of
from events.store.transaction import Transaction

NUMBER_BITS = 53  # what JavaScript can hold exactly


async def record(tx: Transaction, source: Head[Any], findings: Sequence[Finding], gone: Collection[str]) -> bool:
    """Log the findings, and retract what rested on the parts that are gone. False if the source has moved on."""
    now = await tx.lock(source.address)
    if now is None or now.hash != source.hash:
        return False
    if await links.learned_seq(tx.conn, source) >= source.seq:
        return True
    tx.task = source.task
    kind, scope = TEACHES[source.kind], source.state.place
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
    heads = await tx.lock_all({*repeated, *unsupported, *(old for finding in findings for old in finding.supersedes)})
    tx.apply(decide(states_of(heads), command), heads, new=kind, awaited=False)
    await links.set_learned_seq(tx.conn, tx.workspace, [source.stream], source.seq)
    await tx.flush()
    await pending.postpone(tx.conn, tx.workspace, [head.stream for head in tx.appended if head.state.live])
    return True


async def retract_all(tx: Transaction, sources: Collection[UUID]) -> None:
    """Take back all that locked sources taught, as they are deleted. If one returns, it is learned afresh."""
    found = await links.to_sources(tx.conn, tx.workspace, sources)
    taught = dict.fromkeys((link.stream, link.source) for link in found if link.active)
    heads = await tx.lock_all({stream for stream, _ in taught})
    for stream, source in taught:
        if stream in heads:
            tx.add(heads[stream], Retracted(source=source), awaited=False)
    await links.set_learned_seq(tx.conn, tx.workspace, sources, 0)


def _identities() -> Iterator[Identity]:
    while True:
        yield Identity(uuid4(), secrets.randbits(NUMBER_BITS) or 1)
