"""Showing why a search found a procedure."""

from events.domain.procedures.model import Wording
from projections.search.highlight import highlight
from projections.search.searchable import PROCEDURE_OPENING_CHARACTERS


def excerpt(wording: Wording, query: str) -> str:
    """HTML of the passage that matched, from the content if a word there did."""
    return highlight([wording.content[:PROCEDURE_OPENING_CHARACTERS], wording.description, wording.name], query)
