"""Showing why a search found a procedure."""

from events.domain.procedures.model import Wording
from projections.kinds.procedures import OPENING_CHARACTERS
from projections.search.highlight import highlight


def excerpt(wording: Wording, query: str) -> str:
    """HTML of the passage that matched, from the content if a word there did."""
    return highlight([wording.content[:OPENING_CHARACTERS], wording.description, wording.name], query)
