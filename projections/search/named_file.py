"""A query that names a file is near every passage that is much like the name, whatever else it asks.

So the passages of that file are also compared with the name alone, and `ranking` takes that likeness off.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

import numpy as np

from events.text.words import query_terms
from projections.search import embedding
from projections.search.candidates import Pooled
from projections.search.ranking import Integers, Pool
from projections.search.source import Source
from projections.search.store import as_vector

Embed = Callable[[str], Awaitable[embedding.Floats]]

_NEAREST = 50  # passages, among whose files the named one is sought


def named_file(pool: Pool, terms: Sequence[str]) -> Integers:
    """The rows of the nearest file whose title is part of the query, and not all of it."""
    layout, asked = pool.layout, set(terms)
    rows = np.flatnonzero(np.isnan(pool.said_at) & ~np.isnan(pool.similarity))
    for row in rows[np.argsort(-pool.similarity[rows], kind="stable")[:_NEAREST]].tolist():
        if set() < set(query_terms(layout.title[row])) < asked:
            return rows.compress(layout.item[rows] == layout.item[row])
    return rows[:0]


async def with_name_likeness(source: Source, pooled: Pooled, embed: Embed) -> Pooled:
    pool = pooled.pool
    named = named_file(pool, source.terms)
    if not len(named):
        return pooled
    name = as_vector(await embed(pool.layout.title[named[0]]))
    likeness = np.full(len(pool.length), np.nan)
    likeness[named] = await source.cosines(list(map(pooled.row, named.tolist())), name)
    return replace(pooled, pool=replace(pool, name_likeness=likeness))
