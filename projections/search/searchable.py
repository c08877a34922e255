"""What a stream gives the search index. Only what keys may be served goes in."""

from typing import Any

from events.store.head import Head
from projections.kinds.registry import VIEWS
from projections.search.entries import Entry


def entry_of(head: Head[Any]) -> Entry | None:
    """A stream's entry. Its corpus is its kind."""
    state, view = head.state, VIEWS[head.kind]
    if (
        head.kind not in view.searched
        or state.withheld
        or not view.is_findable(state)
        or (own := view.entry(head)) is None
    ):
        return None
    fields = {"subject": state.place.subject, "facets": view.facets(head), **own}
    return Entry(head.workspace, head.stream, head.kind.value, state.place.partition, **fields)
