"""The memories that a window's passages are likeliest to repeat or contradict."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from events.domain.memories.model import Memory
from events.domain.registry import TEACHES
from events.store.head import Head
from projections.search.finder import MAX_QUERY_CHARACTERS, Finder
from projections.search.query import Asking, Scope
from workers.language_model.windows import MAX_KNOWN, Known, Passage

QUERIES = 20
HITS_A_QUERY = (10, 24)  # at least, and at most
NOT_OWN_WORDS: tuple[str, dict[str, Any]] = ("facets->'own_words' IS NULL", {})


async def likeliest(finder: Finder, source: Head[Any], passages: Sequence[Passage]) -> list[Head[Memory]]:
    """Each query's best first, then each one's second, so that no passage goes without."""
    place = source.state.place
    scope = Scope(source.workspace, {TEACHES[source.kind].value: [place.subject]}, partition=place.partition)
    # A short answer says little without the passage before it.
    texts = [
        f"{before.text}\n{one.text}" if before and len(one.text) < 60 else one.text
        for before, one in zip([None, *passages], passages, strict=False)
        if one.learn
    ]
    size = -(-len(texts) // QUERIES)
    queries = ["\n".join(texts[start : start + size])[:MAX_QUERY_CHARACTERS] for start in range(0, len(texts), size)]
    limit = min(max(MAX_KNOWN // len(queries), HITS_A_QUERY[0]), HITS_A_QUERY[1])
    asking = Asking(assistant=True)
    hits = [await finder.find(scope, query, limit=limit, where=NOT_OWN_WORDS, asking=asking) for query in queries]
    in_turn = (found.head for rank in zip_longest(*hits) for found in rank if found)
    return list({head.stream: head for head in in_turn}.values())


def as_known(head: Head[Memory]) -> Known:
    return Known(head.stream, head.state.content, head.state.said_at, head.state.is_reply)
