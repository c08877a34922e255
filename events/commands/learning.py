"""Recording what an extractor found in a source: once, and only while the source is unchanged."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from blake3 import blake3

from events.domain.files.model import File
from events.domain.memories.model import Learned, Memory, Retracted, Superseded, Support, Supported, name_of
from events.domain.messages.model import Message, Messages
from events.domain.model import TEACHES, Kind, Place
from events.domain.review import Trust, assess
from events.identity import workspaces
from events.store import pending, rejections
from events.store.database import Connection, rows
from events.store.head import Head
from events.store.transaction import Transaction
from events.text.screen import strip_marker
from events.text.statements.notes import statements_of, statements_with_pastes

NUMBER_BITS = 53  # what JavaScript can hold exactly
CONTRADICTS_APPROVED = "it contradicts an approved memory"


@dataclass(frozen=True, kw_only=True)
class Finding:
    text: str
    speaker: str
    category: str
    confidence: float
    support: Support
    flag: str | None  # what the screen made of it and of the words around it
    supersedes: tuple[UUID, ...] = ()


def statement_part(text: str) -> str:
    return blake3(text.encode()).hexdigest(12)


def message_part(index: int, message: Message) -> str:
    return f"{index}:{statement_part(f'{message.role} {message.speaker} {message.content}')}"


def message_index(part: str) -> int:
    return int(part.partition(":")[0])


def parts_of(source: File | Messages) -> set[str]:
    """All the parts that a memory could rest on."""
    if not source.live:
        return set()
    if isinstance(source, File):
        return set(map(statement_part, statements_of(strip_marker(source.content.decode()))))
    return {message_part(index, message) for index, message in enumerate(source.messages) if message}


def parts_read(source: File | Messages, linked: set[str]) -> set[str]:
    """The parts that the extractor was given, when it read `source` and left memories on `linked`."""
    parts = parts_of(source)
    if isinstance(source, File) and source.live and not linked <= parts:  # version 0.1 read it
        return set(map(statement_part, statements_with_pastes(strip_marker(source.content.decode()))))
    return parts


async def learned_seq(conn: Connection, source: Head[Any]) -> int:
    query = "SELECT learned_seq FROM streams WHERE workspace = %s AND stream = %s"
    found = await rows(conn, query, (source.workspace, source.stream))
    return found[0][0] if found else source.seq


async def memories_by_part(conn: Connection, source: Head[Any]) -> dict[str, list[UUID]]:
    """The memories that rest on each part of a source."""
    query = "SELECT part, array_agg(stream) FROM links WHERE workspace = %s AND source = %s AND active GROUP BY part"
    return dict(await rows(conn, query, (source.workspace, source.stream)))


async def holders(
    conn: Connection, workspace: UUID, kind: Kind, scope: Place, names: Collection[str]
) -> dict[str, UUID]:
    """The memories of one subject and partition that already say these things."""
    found = await rows(
        conn,
        """SELECT n, s.stream FROM unnest(%s::text[]) n, LATERAL (
            SELECT stream FROM streams WHERE workspace = %s AND kind = %s AND holds_name
            AND subject = %s AND partition = %s AND name = n COLLATE "C" OFFSET 0) s""",
        (list(names), workspace, kind.value, scope.subject, scope.partition),
    )
    return dict(found)


async def record(tx: Transaction, source: Head[Any], findings: Sequence[Finding], gone: Collection[str]) -> bool:
    """Log the findings, and retract what rested on the parts that are gone. False if the source has moved on."""
    now = await tx.lock(source.address)
    if now is None or now.hash != source.hash:
        return False
    if await learned_seq(tx.conn, source) >= source.seq:
        return True
    tx.task = source.task
    kind, scope = TEACHES[source.kind], source.state.place
    policy = await workspaces.policy(tx.conn, tx.workspace)
    names = [name_of(finding.speaker, finding.text) for finding in findings]
    known = await holders(tx.conn, tx.workspace, kind, scope, set(names))
    rejected = await rejections.flags(tx.conn, tx.workspace, kind, scope, (finding.text for finding in findings))
    unsupported = _parts_by_memory(await memories_by_part(tx.conn, source) if gone else {}, gone)
    contradicted = (stream for finding in findings for stream in finding.supersedes)
    heads: dict[UUID, Head[Memory]] = await tx.lock_all({*known.values(), *unsupported, *contradicted})

    for name, finding in zip(names, findings, strict=True):
        held = heads.get(known[name]) if name in known else None
        rivals = [heads[s] for s in finding.supersedes if s in heads and heads[s] is not held and heads[s].state.live]
        approved = [rival for rival in rivals if rival.state.trust.verification == "approved"]
        if held and held.state.holds_name(kind):
            head = tx.add(held, Supported(support=finding.support), awaited=False)
        else:
            flag = finding.flag or rejected.get(finding.text) or (CONTRADICTS_APPROVED if approved else None)
            trust = assess(flag, policy)
            head = tx.add(kind, _learned(finding, replace(scope, name=name), trust, rivals), awaited=False)
        heads[head.stream], known[name] = head, head.stream
        # Words that would be held back may repeat a served memory, but must not end others through it.
        if not (head.state.withheld or assess(finding.flag, policy).withheld):
            for rival in rivals:
                if rival not in approved:
                    heads[rival.stream] = tx.add(rival, Superseded(by=head.stream), awaited=False)

    # After the new supports, so that a statement that only moved keeps its memory.
    for stream, parts in unsupported.items():
        if stream in heads:
            tx.add(heads[stream], Retracted(source=source.stream, parts=tuple(parts)), awaited=False)
    await set_learned_seq(tx, [source.stream], source.seq)
    await tx.flush()
    await pending.postpone(tx.conn, tx.workspace, [head.stream for head in tx.appended if head.state.live])
    return True


async def retract_all(tx: Transaction, sources: Collection[UUID]) -> None:
    """Take back all that locked sources taught, as they are deleted. If one returns, it is learned afresh."""
    query = "SELECT DISTINCT stream, source FROM links WHERE workspace = %s AND source = ANY(%s) AND active"
    links = await rows(tx.conn, query, (tx.workspace, list(sources)))
    heads = await tx.lock_all({stream for stream, _ in links})
    for stream, source in links:
        if stream in heads:
            tx.add(heads[stream], Retracted(source=source), awaited=False)
    await set_learned_seq(tx, sources, 0)


def _learned(finding: Finding, place: Place, trust: Trust, rivals: Iterable[Head[Memory]]) -> Learned:
    return Learned(
        place=place,
        number=secrets.randbits(NUMBER_BITS) or 1,
        content=finding.text,
        speaker=finding.speaker,
        category=finding.category,
        confidence=finding.confidence,
        trust=trust,
        support=finding.support,
        replaces=tuple(rival.stream for rival in rivals),
    )


def _parts_by_memory(memories: dict[str, list[UUID]], parts: Iterable[str]) -> dict[UUID, list[str]]:
    by_memory = defaultdict(list)
    for part in parts:
        for stream in memories.get(part, ()):
            by_memory[stream].append(part)
    return by_memory


async def set_learned_seq(tx: Transaction, sources: Collection[UUID], seq: int) -> None:
    query = "UPDATE streams SET learned_seq = %s WHERE workspace = %s AND stream = ANY(%s)"
    await tx.conn.execute(query, (seq, tx.workspace, list(sources)))
