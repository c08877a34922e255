"""Bringing streams up to date in the search index."""

import asyncio
import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from uuid import UUID

from events.errors import Unavailable
from events.store import lag
from events.store.database import Connection, Database
from events.store.head import Head
from events.store.reader import Reader
from projections import progress
from projections.read_model import Indexed
from projections.search import store
from projections.search.chunking import passages
from projections.search.embedding import EMBEDDERS, Embedder, load_embedder
from projections.search.entries import Entry, Passage
from projections.search.searchable import entry_of

TEXTS_A_CALL = 64
BYTES_A_GO = 2**19
DOWNLOAD_SECONDS = 10  # after which text is indexed by its keywords, and gets its vectors later
WAITING, FAILED = "waiting", "failed"


@dataclass
class _Cut:
    head: Head[Any]
    entry: Entry | None
    passages: list[Passage]


async def embedder_for(model: str | None) -> Embedder | None:
    """However long it takes to find out."""
    try:
        return await asyncio.to_thread(load_embedder, model) if model else None
    except Unavailable:
        return None


async def embedder_at_hand(model: str | None, *, download_seconds: float = 0) -> Embedder | None:
    """None while it has to come from the hub, which goes on in the background."""
    try:
        return await EMBEDDERS.at_hand(model, download_seconds=download_seconds) if model else None
    except Unavailable:
        return None


async def would_lose_vectors(db: Database) -> bool:
    """Whether a rebuild now would. Without the model's tokenizer, passages end elsewhere and match no vector."""
    async with db.connection() as conn:
        model = await progress.model_of(conn, "search")
    return await embedder_for(model) is None and bool(
        await db.rows("SELECT FROM search.passages WHERE embedding IS NOT NULL LIMIT 1")
    )


async def index(
    db: Database, schema: str, workspace: UUID, heads: Collection[Head[Any]], *, seconds: float = math.inf
) -> Indexed:
    """Index heads, embedding for about `seconds` at most. Vectors of unchanged passages are reused."""
    async with db.connection() as conn:
        model = await progress.model_of(conn, schema)
        reached = await progress.reached(conn, schema, workspace, [head.stream for head in heads])
    result = Indexed()
    behind: list[Head[Any]] = []
    for head in heads:
        (result.done if reached.get(head.stream) == (head.seq, head.base_seq, None) else behind).append(head)
    if not behind:
        return result

    if seconds < math.inf:
        behind = _lightest(behind)
    embedder = await embedder_at_hand(model, download_seconds=DOWNLOAD_SECONDS)
    vectors = await _known_vectors(db, schema, model, workspace, [head.stream for head in behind])
    started = time.monotonic()
    cuts = await asyncio.to_thread(lambda: [_cut(head, embedder) for head in behind])
    errors: dict[bytes, str] = {}
    if embedder:
        # Each go cuts the text again, so it must also get a fair share of embedding done.
        deadline = time.monotonic() + max(seconds, 2 * (time.monotonic() - started))
        cuts = await asyncio.to_thread(_embed, embedder, cuts, vectors, errors, deadline)
    shortfalls = {}
    for cut in cuts:
        if lacking := [passage.digest for passage in cut.passages if passage.digest not in vectors]:
            shortfalls[cut.head.stream] = FAILED if all(digest in errors for digest in lacking) else WAITING

    async def commit(conn: Connection) -> set[UUID]:
        await progress.hold(conn, [schema], "write")
        if await progress.model_of(conn, schema) != model:
            return set()  # a replay moved the index to another model meanwhile
        pinned = await lag.pin(conn, workspace, [cut.head for cut in cuts])
        written = {head.stream for head in await progress.advance(conn, schema, workspace, pinned, shortfalls)}
        items = [(workspace, cut.head.stream, cut.entry, cut.passages) for cut in cuts if cut.head.stream in written]
        await store.write(conn, schema, items, vectors, model)
        return written

    written = await db.transact(commit)
    for cut in cuts:
        stream = cut.head.stream
        if stream not in written:
            continue
        if shortfalls.get(stream) == FAILED:
            result.failed[stream] = next(errors[p.digest] for p in cut.passages if p.digest in errors)
        elif stream not in shortfalls or embedder is None:
            result.done.append(cut.head)
            if stream in shortfalls:
                result.degraded.add(stream)
    return result


def _lightest(heads: Collection[Head[Any]]) -> list[Head[Any]]:
    """As many as one go should cut into passages, and at least one."""
    heads = sorted(heads, key=lambda head: head.state.weight)
    totals = accumulate(head.state.weight for head in heads)
    return [head for head, total in zip(heads, totals, strict=True) if total <= BYTES_A_GO] or heads[:1]


async def _known_vectors(
    db: Database, schema: str, model: str | None, workspace: UUID, streams: Sequence[UUID]
) -> dict[bytes, store.Vector]:
    async def read(conn: Connection) -> dict[bytes, store.Vector]:
        await progress.hold(conn, ["search"], "read")
        vectors: dict[bytes, store.Vector] = {}
        for source in {schema, "search"}:
            if await progress.model_of(conn, source) == model and (
                source == schema or await progress.exists(conn, source)
            ):
                vectors |= await store.known_vectors(conn, source, [(workspace, stream) for stream in streams])
        return vectors

    return await db.transact(read)


def _cut(head: Head[Any], embedder: Embedder | None) -> _Cut:
    entry = entry_of(head)
    return _Cut(head, entry, passages(entry, embedder) if entry else [])


def _embed(
    embedder: Embedder,
    cuts: list[_Cut],
    vectors: dict[bytes, store.Vector],
    errors: dict[bytes, str],
    deadline: float,
) -> list[_Cut]:
    """Fill in `vectors` and `errors`, the streams with least to embed first. Returns those it got to."""

    def lacking(cut: _Cut) -> list[Passage]:
        return [passage for passage in cut.passages if passage.digest not in vectors]

    wanted = list(
        {p.digest: p for cut in sorted(cuts, key=lambda cut: len(lacking(cut))) for p in lacking(cut)}.values()
    )
    before = [len(lacking(cut)) for cut in cuts]
    for start in range(0, len(wanted), TEXTS_A_CALL):
        _embed_some(embedder, wanted[start : start + TEXTS_A_CALL], vectors, errors)
        if time.monotonic() > deadline:
            break
    return [
        cut
        for cut, count in zip(cuts, before, strict=True)
        if not count or sum(passage.digest not in errors for passage in lacking(cut)) < count
    ]


def _embed_some(
    embedder: Embedder, some: Sequence[Passage], vectors: dict[bytes, store.Vector], errors: dict[bytes, str]
) -> None:
    try:
        embedded = embedder.embed_passages([passage.embedded_text for passage in some])
        vectors.update(zip([passage.digest for passage in some], map(store.as_vector, embedded), strict=True))
    except Exception as error:
        if len(some) == 1:
            errors[some[0].digest] = f"The embedding model failed on a passage ({type(error).__name__})."
        else:
            for passage in some:
                _embed_some(embedder, [passage], vectors, errors)


async def differing(conn: Connection, reader: Reader, workspace: UUID, heads: Sequence[Head[Any]]) -> set[UUID]:
    """The streams whose passages are not those of their heads, as cut with the model or without one."""
    embedder = await embedder_for(await progress.model_of(conn, "search"))
    reached = await progress.reached(conn, "search", workspace, [head.stream for head in heads])
    found = set()
    for head in heads:
        stored = await store.stored_digests(conn, "search", workspace, head.stream)
        complete = reached[head.stream][2] is None
        if complete and embedder is None and stored and entry_of(head):
            continue  # only the model's tokenizer can say where these passages should end
        ways = [embedder] if complete else [embedder, None]
        if all(stored != {passage.digest for passage in _cut(head, way).passages} for way in ways):
            found.add(head.stream)
    return found
